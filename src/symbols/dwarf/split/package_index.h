#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memprof/base/bytes.h"

namespace memprof::symbols {

// The .debug_cu_index or .debug_tu_index of a package (DWARF 5, section 7.3.5), or GNU's version 2
// of it. It says which part of each section belongs to the unit with some id or signature.
class PackageIndex {
 public:
  struct Part {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };

  // By the section's name, as in ".debug_NAME.dwo".
  using Row = std::map<std::string, Part>;

  // Nothing if it is damaged. An empty section lists no unit.
  static std::optional<PackageIndex> parse(Bytes section);

  std::optional<Row> find(std::uint64_t id) const;
  std::uint32_t version() const { return version_; }

 private:
  std::uint32_t version_ = 0;
  std::map<std::uint64_t, std::uint32_t> rows_;  // by id
  std::vector<const char*> columns_;             // null for a section that is not read
  std::vector<Part> parts_;                      // row after row
};

}  // namespace memprof::symbols
