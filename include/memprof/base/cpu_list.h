#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace memprof {

// CPU numbers, ascending and without repeats.
using CpuList = std::vector<std::uint32_t>;

// Eight times the most that Linux can be configured for.
inline constexpr std::uint32_t kMaxCpus = 65536;

// Reads the kernel's list form, "0-3,8". Empty text is an empty list. Gives nothing for any other
// text, or for a CPU of kMaxCpus or more.
std::optional<CpuList> parse_cpu_list(std::string_view text);

std::string cpu_list_text(const CpuList& cpus);

CpuList common_cpus(const CpuList& left, const CpuList& right);

}  // namespace memprof
