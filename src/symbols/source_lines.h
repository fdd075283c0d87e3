#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "dwarf_file.h"
#include "memprof/symbols/binary.h"
#include "memprof/symbols/die.h"
#include "memprof/symbols/range_index.h"

namespace memprof::symbols {

// The functions of one compilation unit, and the calls that were inlined into them.
class UnitScopes {
 public:
  struct Scope {
    Die die;
    std::optional<std::uint32_t> inlined_into;
  };

  explicit UnitScopes(Dwarf_Die unit);

  // Innermost first.
  std::vector<Die> chain_at(std::uint64_t address) const;

  // A linker that drops a function leaves its lines in the table, counted from address zero. Below
  // this address they cannot be told from those of real code.
  std::uint64_t dropped_code_end() const { return dropped_code_end_; }

 private:
  void visit_children(Dwarf_Die parent, std::optional<std::uint32_t> enclosing, int depth);

  std::vector<Scope> scopes_;
  std::vector<AddressRange> ranges_;  // an inner scope's come after those of the scope around it
  std::vector<std::uint32_t> scope_of_range_;
  RangeIndex index_;
  std::uint64_t dropped_code_end_ = 0;
  Dwarf_Off last_visited_ = 0;
};

// Addresses to source lines. A unit is parsed when an address first falls in it.
// For one thread at a time.
class SourceLines {
 public:
  explicit SourceLines(const BinaryFiles& files);

  // The function at `address`, then each that it is inlined into.
  std::vector<Die> scopes_at(std::uint64_t address);
  std::vector<SourceFrame> frames_at(std::uint64_t address);

  Dwarf* dwarf() const { return dwarf_.get(); }
  std::optional<Dwarf_Off> unit_at(std::uint64_t address);

 private:
  struct Unit {
    Die die;
    std::optional<UnitScopes> scopes;
  };

  // Null if no unit has code there.
  Unit* parsed_unit_at(std::uint64_t address);

  DwarfFile dwarf_;
  std::vector<Unit> units_;
  std::vector<std::size_t> unit_of_range_;
  RangeIndex index_;
};

}  // namespace memprof::symbols
