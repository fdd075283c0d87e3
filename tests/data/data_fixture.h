#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "memprof/symbols/locate.h"
#include "report/mapped_program.h"
#include "report/report_fixture.h"
#include "support/host_checks.h"

namespace memprof::test {

inline std::string data_program(const std::string& compiler, const std::string& name) {
  return program_path("data/" + compiler + "/" + name);
}

inline std::string compiler_of(const std::filesystem::path& program) {
  return program.parent_path().filename();
}

#define SKIP_UNLESS_BUILT(path)                                              \
  SKIP_IF(!std::filesystem::exists(path) && !emulator().empty(), kEmulated); \
  SKIP_IF(!std::filesystem::exists(path), kNoTool)                           \
      << compiler_of(path) << " did not build " << (path)

// Reports on scenarios around a real program.
class ReportingOnData : public Reporting {
 protected:
  void load(const std::string& path, std::uint64_t bias) {
    program = symbols::locate_binary({.path = path, .from_this_machine = true}, {}).binary;
    const symbols::ElfFile& image = *program->image();
    map(map_program(builder, image, kPid, 1, bias, image.build_id()), 1 << 28, "[heap]");
  }

  void map(std::uint64_t start, std::uint64_t length, const char* path,
           std::uint64_t file_offset = 0) {
    builder.mmap(2, {.pid = kPid,
                     .start = start,
                     .length = length,
                     .file_offset = file_offset,
                     .prot = abi::kProtWrite,
                     .path = path});
  }

  // A key's value for each sample, in the order that they were added in with touch().
  Rows values(const std::string& key) { return rows("-s local_weight," + key, key); }
  void touch(std::uint64_t address, std::uint64_t time = 0, std::uint32_t pid = kPid) {
    add({.pid = pid, .time = time, .addr = address, .weight = --next_weight_});
  }

  std::shared_ptr<const symbols::Binary> program;

 private:
  std::uint64_t next_weight_ = 1000;
};

}  // namespace memprof::test
