#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/base/address_range.h"
#include "memprof/symbols/elf_file.h"

namespace memprof::symbols {

// Function bounds from .eh_frame, which stripping leaves in place. Building it reads the section
// once; it is immutable after that and does not refer to the file.
class FrameTable {
 public:
  explicit FrameTable(const ElfFile& file);

  std::optional<AddressRange> find(std::uint64_t address) const;

 private:
  std::vector<AddressRange> functions_;  // by start
};

}  // namespace memprof::symbols
