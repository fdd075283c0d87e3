#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dwarf/section_reader.h"
#include "package_index.h"
#include "split_sections.h"

namespace memprof::symbols {

// A .dwp file, which is many .dwo files in one. Their sections are laid end to end, their strings
// are merged, and of each type unit one copy is kept. extract() undoes that for one unit.
class Package {
 public:
  explicit Package(ElfFile file);
  Package(const Package&) = delete;  // its readers refer to its file
  Package& operator=(const Package&) = delete;

  SplitResult extract(std::uint64_t id);

 private:
  class Extraction;

  struct Section {
    SectionReader reader;
    std::vector<std::byte> whole;  // of the strings, or if it is compressed
  };

  std::optional<DebugFault> open();

  ElfFile file_;
  std::map<std::string, Section> sections_;
  PackageIndex units_;
  PackageIndex type_units_;
  // Units can share parts, so only this bounds the work that a forged package causes.
  std::uint64_t bytes_left_;
  std::optional<DebugFault> fault_;
};

}  // namespace memprof::symbols
