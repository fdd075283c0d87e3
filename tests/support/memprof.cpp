#include "support/memprof.h"

#include <cstdlib>

namespace memprof::test {

std::filesystem::path source_dir() { return MEMPROF_SOURCE_DIR; }

std::filesystem::path binary_dir() { return MEMPROF_BINARY_DIR; }

std::string memprof_path() { return MEMPROF_PROGRAM; }

std::string program_path(const std::string& name) { return binary_dir() / "tests/programs" / name; }

std::string emulator() { return MEMPROF_EMULATOR; }

Outcome memprof(std::vector<std::string> arguments, const std::string& working_dir) {
  arguments.insert(arguments.begin(), memprof_path());
  return run_program(arguments, working_dir);
}

std::optional<std::filesystem::path> recordings_dir() {
  const char* folder = std::getenv("MEMPROF_TEST_RECORDINGS");
  if (folder == nullptr || *folder == '\0') {
    return std::nullopt;
  }
  return folder;
}

}  // namespace memprof::test
