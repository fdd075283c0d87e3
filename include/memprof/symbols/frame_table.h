#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/base/address_range.h"
#include "memprof/symbols/elf_file.h"
#include "memprof/unwind/frame_rule.h"

namespace memprof::symbols {

// Function bounds and frame rules, from .eh_frame, which stripping leaves in place, and from
// .debug_frame. Building it copies the sections; it is immutable after that.
class FrameTable {
 public:
  // `debug` is the file's separate debug file, if it has one.
  explicit FrameTable(const ElfFile& file, const ElfFile* debug = nullptr);

  std::optional<AddressRange> find(std::uint64_t address) const;
  // Nothing for a file whose stacks cannot be unwound. It then has no rules.
  std::optional<unwind::Architecture> architecture() const { return architecture_; }
  unwind::FrameRule rule_at(std::uint64_t address) const;

 private:
  struct Section {
    bool is_debug_frame = false;
    std::uint64_t address = 0;
    std::vector<std::byte> bytes;
    // The linker's index, or else one that is made here, which takes reading every entry.
    std::uint64_t header_address = 0;
    std::vector<std::byte> header;
    std::vector<unwind::FrameEntry> entries;  // by start

    unwind::FrameEntry find(std::uint64_t code) const;
  };

  static Section read_eh_frame(const ElfFile& file);

  std::optional<unwind::Architecture> architecture_;
  std::array<Section, 2> sections_;
};

// The table's rule. It also knows two kinds of code that may have none: the return from a signal
// handler, and the loader's entry.
unwind::FrameRule frame_rule_at(const ElfFile& file, const FrameTable& table,
                                std::uint64_t address);

}  // namespace memprof::symbols
