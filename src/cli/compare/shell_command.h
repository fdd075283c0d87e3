#pragma once

#include <string>
#include <vector>

namespace memprof::cli {

// The arguments that run a line of shell. A program with plain or quoted arguments gets no shell,
// whose start would be measured with it, and which would hide from the recorder what backend the
// program can take.
std::vector<std::string> arguments_for(const std::string& line);

}  // namespace memprof::cli
