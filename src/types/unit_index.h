#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "memprof/symbols/die.h"
#include "memprof/symbols/range_index.h"

namespace memprof::types {

using symbols::Die;
using symbols::StaticPlace;

// What one walk over a unit finds. DWARF has no links upwards, and no index by address.
class UnitIndex {
 public:
  explicit UnitIndex(const Die& unit);

  std::uint64_t entry_count() const { return entry_count_; }

  // Nothing where several functions claim the address: a linker folded them into one.
  std::optional<Die> function_at(std::uint64_t address) const;
  // The namespace, struct or function that an entry of this unit is in.
  std::optional<Die> scope_of(const Die& die) const;
  // The first typedef of a struct, outside any struct. Empty if there is none.
  std::string_view alias_of(const Die& record) const;
  std::optional<Die> declaration_of(std::string_view symbol) const;

  // By StaticPlace::key().
  const std::unordered_map<std::uint64_t, Die>& variables() const { return variables_; }
  const std::vector<Die>& defined_records() const { return defined_records_; }

 private:
  struct Scope {
    Die die;
    Dwarf_Off first;
    Dwarf_Off last;  // the offset of its last descendant
    std::optional<std::uint32_t> parent;
  };

  void visit(const Die& die, std::optional<std::uint32_t> scope, int depth);
  void add_function(const Die& die);
  void add_variable(const Die& die, bool is_at_top);

  std::vector<Scope> scopes_;  // by offset
  std::vector<symbols::AddressRange> ranges_;
  std::vector<std::optional<Die>> function_of_range_;
  std::unordered_map<std::uint64_t, std::size_t> range_by_start_;
  symbols::RangeIndex range_index_;
  std::unordered_map<const void*, std::string_view> aliases_;
  std::unordered_map<std::string_view, Die> declarations_;
  std::unordered_map<std::uint64_t, Die> variables_;
  std::vector<Die> defined_records_;
  Dwarf_Off last_visited_ = 0;
  std::uint64_t entry_count_ = 0;
};

}  // namespace memprof::types
