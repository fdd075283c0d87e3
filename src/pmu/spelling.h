#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// How names, numbers and patterns are written in sysfs, in tables and in event strings alike.
namespace memprof::pmu {

// Event names match in any case of letters.
bool same_name(std::string_view left, std::string_view right);

// 0 for "config", 1 for "config1", and so on.
std::optional<std::size_t> config_word(std::string_view name);

struct Scale {
  double factor = 1;
  std::string unit;
};

// A positive number and whatever follows it: "6.1e-5MiB".
std::optional<Scale> parse_scale(std::string_view text);

// "did you mean ...?" if one of `names` is close to `typed`, and otherwise `fallback`.
std::string suggestion(std::string_view typed, std::span<const std::string> names,
                       const std::string& fallback);

// The patterns of mapfiles and of Compat are POSIX extended regular expressions. They match the
// whole of a text, in any case of letters.

// False also for one that would take the C library too much memory to compile.
bool is_valid_pattern(const std::string& pattern);
// False for a pattern that is not valid.
bool matches_pattern(const std::string& pattern, const std::string& text);

}  // namespace memprof::pmu
