#pragma once

#include <optional>
#include <span>
#include <string>

namespace memprof::capture {

// makes_hazardous_system_calls, which reads each file only once. Any thread may call it.
bool is_hazardous_file(int fd);

// The first such file among a program, or a script's interpreter, and the libraries that it starts
// with. The program must be one that memprof's own loader can run.
std::optional<std::string> find_hazardous_file(const std::string& program,
                                               std::span<const char* const> loader_options = {});

}  // namespace memprof::capture
