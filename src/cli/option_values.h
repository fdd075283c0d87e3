#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/base/cpu_list.h"
#include "memprof/cli/command.h"

// Values that several commands take. Each parser throws a UsageError that names `option`.
namespace memprof::cli {

std::uint64_t parse_number(std::string_view option, std::string_view text, std::uint64_t least = 0,
                           std::uint64_t most = std::numeric_limits<std::uint64_t>::max());
// "5", "0.5" or "5%".
double parse_percent(std::string_view option, std::string_view text, double most = 100);
// "2" or "0.5".
std::chrono::milliseconds parse_seconds(std::string_view option, std::string_view text,
                                        double least, double most);
// Process or thread ids: "12,40".
std::vector<std::uint32_t> parse_task_ids(std::string_view option, std::string_view text);
// "0-3,8"; never empty.
CpuList parse_cpus(std::string_view option, std::string_view text);

// An option without a value, which sets `target`.
Option flag_option(std::string names, std::string help, bool& target);
// An option whose value, which must not be empty, is stored as it is.
Option text_option(std::string names, std::string placeholder, std::string help,
                   std::string& target);

}  // namespace memprof::cli
