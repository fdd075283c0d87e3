#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/symbols/elf_file.h"

namespace memprof::symbols {

// The code that one unwind entry covers: a function, or the hot or cold part of a split one.
struct FunctionBounds {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// Function bounds from .eh_frame, which stripping leaves in place. Building it reads the section
// once; it is immutable after that and does not refer to the file.
class FrameTable {
 public:
  explicit FrameTable(const ElfFile& file);

  std::optional<FunctionBounds> find(std::uint64_t address) const;

 private:
  std::vector<FunctionBounds> functions_;  // by start
};

}  // namespace memprof::symbols
