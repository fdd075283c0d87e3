#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "memprof/symbols/die.h"
#include "memprof/symbols/range_index.h"

namespace memprof::symbols {

class EntryWalker;

// What one walk over a unit finds. DWARF has no links upwards, and no index by address.
class UnitIndex {
 public:
  UnitIndex(const Die& top, EntryWalker& walker);

  // Nothing where several functions claim the address: a linker folded them into one.
  std::optional<Die> function_at(std::uint64_t address) const;
  // The function at `address`, then each that it is inlined into.
  std::vector<Die> inline_chain_at(std::uint64_t address) const;
  std::vector<SourceFrame> frames_at(std::uint64_t address) const;

  std::optional<Die> scope_of(const Die& die) const;
  // The first typedef of a struct, outside any struct. Empty if there is none.
  std::string_view alias_of(const Die& record) const;
  std::optional<Die> declaration_of(std::string_view symbol) const;
  std::optional<Die> variable_at(StaticPlace place) const;
  // Only those that the unit defines.
  std::span<const Die> records_named(std::string_view name) const;

 private:
  // A namespace, a struct, a function or an inlined call.
  struct ScopeEntry {
    Die die;
    Dwarf_Off end;  // past its last descendant
    std::optional<std::uint32_t> parent;
    int depth;
  };

  void add_entry(const Die& die, const EntryWalker& entry, std::optional<std::uint32_t> scope);
  void add_code(const Die& die);

  Die top_;
  std::vector<ScopeEntry> scopes_;  // by offset

  // Of functions and inlined calls. An inner scope's come after those of the scope around it.
  std::vector<AddressRange> code_ranges_;
  std::vector<std::uint32_t> scope_of_range_;
  RangeIndex code_;
  // A linker that drops a function leaves its lines in the table, counted from address zero. Below
  // this address they cannot be told from those of real code.
  std::uint64_t dropped_code_end_ = 0;

  std::vector<AddressRange> function_ranges_;
  std::unordered_map<std::uint64_t, std::optional<Die>> function_by_start_;
  RangeIndex functions_;

  std::unordered_map<const void*, std::string_view> aliases_;
  std::unordered_map<std::string_view, Die> declarations_;
  std::unordered_map<std::uint64_t, Die> variables_;  // by StaticPlace::key()
  std::unordered_map<std::string_view, std::vector<Die>> records_;
};

}  // namespace memprof::symbols
