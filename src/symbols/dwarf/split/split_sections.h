#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "dwarf/entry_walker.h"
#include "memprof/symbols/binary.h"

namespace memprof::symbols {

// What a .dwo file holds, decompressed: a split unit, and the type units that it needs.
//
// .debug_line.dwo is left out. The unit's file numbers are those of its skeleton's line table, but
// libdw would prefer this one, which clang fills for the type units alone.
class SplitSections {
 public:
  // As in ".debug_NAME.dwo".
  static constexpr auto kNames = std::to_array(
      {"info", "types", "abbrev", "str", "str_offsets", "loc", "loclists", "rnglists"});

  SplitSections();

  std::vector<std::byte>& operator[](const std::string& name) { return bytes_.at(name); }
  Bytes operator[](const std::string& name) const { return bytes_.at(name); }
  std::uint64_t size() const;

  // Calls `visit` with a walker that is at the top entry of each unit, unless it has met damage.
  template <typename Visit>
  void for_each_top(Visit visit) const {
    EntryWalker walker((*this)["abbrev"]);
    for (const bool in_types : {false, true}) {
      for_each_unit((*this)[in_types ? "types" : "info"], [&](Bytes unit) {
        walker.start(unit, in_types);
        walker.next();
        visit(walker);
      });
    }
  }

 private:
  std::map<std::string, std::vector<std::byte>> bytes_;
};

// A split unit's sections, or why a file does not give them.
using SplitResult = std::variant<SplitSections, DebugFault>;

SplitResult read_split_object(const ElfFile& file, std::uint64_t id);

// Passes on `sections`, which came from `file`, if they are sound and hold the unit with that id.
SplitResult checked_split_unit(SplitSections sections, const ElfFile& file, std::uint64_t id);

}  // namespace memprof::symbols
