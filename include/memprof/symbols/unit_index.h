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

// What one walk over a unit finds. DWARF has no links upwards, and no index by address. Many units
// are read for a single type or line, so code and variables are indexed only when asked about.
class UnitIndex {
 public:
  UnitIndex(const Die& top, EntryWalker& walker);

  const Die& top() const { return top_; }
  std::uint64_t size() const { return size_; }  // of its entries, in bytes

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

  struct CodeIndex {
    RangeIndex scopes;  // of functions and inlined calls
    std::vector<std::uint32_t> scope_of_range;
    RangeIndex functions;
    std::vector<AddressRange> function_ranges;
    std::unordered_map<std::uint64_t, std::optional<Die>> function_by_start;
    // A linker that drops a function leaves its lines in the table, counted from address zero.
    // Below this address they cannot be told from those of real code.
    std::uint64_t dropped_end;
  };

  struct VariableIndex {
    std::unordered_map<std::uint64_t, Die> by_place;  // by StaticPlace::key()
    std::unordered_map<std::string_view, Die> declared;
  };

  void add_entry(const Die& die, const EntryWalker& entry, std::optional<std::uint32_t> scope);
  const CodeIndex& code() const;
  const VariableIndex& variables() const;

  Die top_;
  std::uint64_t size_ = 0;
  std::vector<ScopeEntry> scopes_;  // by offset
  std::vector<std::uint32_t> scopes_with_code_;
  std::vector<Die> variable_entries_;  // that may have static storage, or declare one that has
  mutable std::optional<CodeIndex> code_;
  mutable std::optional<VariableIndex> variables_;
  std::unordered_map<const void*, std::string_view> aliases_;
  std::unordered_map<std::string_view, std::vector<Die>> records_;
};

}  // namespace memprof::symbols
