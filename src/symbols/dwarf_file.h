#pragma once

#include <memory>

#include <elfutils/libdw.h>

#include "elf_handle.h"
#include "memprof/symbols/binary.h"

namespace memprof::symbols {

bool has_debug_info(const ElfFile& file);

// The file that holds a binary's DWARF, if any does: its debug file, or else the image.
const ElfFile& dwarf_holder(const BinaryFiles& files);

// A binary's debug info, read into memory and joined to its dwz supplement. For one thread at a
// time.
class DwarfFile {
 public:
  explicit DwarfFile(const BinaryFiles& files);

  // Null if there is no debug info, or part of it is missing.
  Dwarf* get() const { return main_.dwarf.get(); }

 private:
  struct Handles {
    ElfHandle elf{nullptr, &elf_end};
    std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf{nullptr, &dwarf_end};
  };

  static Handles begin(const ElfFile& file);

  Handles supplement_;  // outlives main_, which refers to it
  Handles main_;
};

}  // namespace memprof::symbols
