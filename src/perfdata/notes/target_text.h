#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace memprof::perfdata {

// A file holds this much of CaptureSettings::target.
inline constexpr std::size_t kLongestTarget = 1024;

// The program, if `target` is a command, and otherwise `target`. `command_line` is the recorder's,
// which a file may lack.
std::string without_arguments(const std::string& target, std::span<const std::string> command_line);

}  // namespace memprof::perfdata
