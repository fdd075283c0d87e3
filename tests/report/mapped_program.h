#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "memprof/symbols/binary.h"
#include "support/recording_builder.h"

namespace memprof::test {

// Maps a program as a loader would, all but the .bss beyond its last page. Gives the address where
// that would start.
inline std::uint64_t map_program(RecordingBuilder& builder, const symbols::ElfFile& image,
                                 std::uint32_t pid, std::uint64_t time, std::uint64_t bias,
                                 const std::string& build_id) {
  std::uint64_t file_end = 0;
  for (const symbols::Segment& segment : image.segments()) {
    const std::uint64_t slack = segment.address % 4096;
    const std::uint64_t start = bias + segment.address - slack;
    file_end = round_up(start + slack + segment.file_size, 4096);
    builder.mmap(time, {.pid = pid,
                        .start = start,
                        .length = file_end - start,
                        .file_offset = segment.file_offset - slack,
                        .build_id = segment.executable ? build_id : "",
                        .prot = segment.executable ? abi::kProtExecute : abi::kProtRead,
                        .path = image.path()});
  }
  return file_end;
}

// The first whose name holds `part`, which there must be.
inline symbols::Symbol symbol_with(const symbols::SymbolTable& table, std::string_view part) {
  for (std::uint32_t index = 0; index < table.size(); ++index) {
    if (table[index].name.find(part) != std::string_view::npos) {
      return table[index];
    }
  }
  throw std::runtime_error("no symbol has " + std::string(part));
}

}  // namespace memprof::test
