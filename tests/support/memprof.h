#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/run_program.h"

// Where tests find the project's files and what was built from them.
namespace memprof::test {

std::filesystem::path source_dir();
std::filesystem::path binary_dir();
std::string memprof_path();
// A program from tests/programs.
std::string program_path(const std::string& name);
// In a cross build, the shell words that go before such a program to run it. Otherwise empty.
std::string emulator();

Outcome memprof(std::vector<std::string> arguments, const std::string& working_dir = ".");

// The folder of real recordings, if MEMPROF_TEST_RECORDINGS names one.
std::optional<std::filesystem::path> recordings_dir();
inline constexpr const char* kNoRecordings = "MEMPROF_TEST_RECORDINGS is not set";

}  // namespace memprof::test
