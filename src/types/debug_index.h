#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "unit_index.h"

namespace memprof::types {

// Finds entries across the units of a binary. A unit is read when something first needs it.
//
// What the unit at hand does not define is searched for in the others, in the file's order and up
// to a limit. The first definition wins, so no answer depends on how far earlier searches went.
class DebugIndex {
 public:
  explicit DebugIndex(Dwarf* dwarf) : dwarf_(dwarf), searched_file_(dwarf) {}

  const UnitIndex* unit_of(const Die& die);
  const UnitIndex* unit_at_offset(std::uint64_t offset);

  // The namespaces and classes around an entry, as "std::vector<int>::". It leaves out functions
  // and anonymous namespaces.
  std::string prefix_of(const Die& die);

  std::optional<Die> variable(StaticPlace place, std::string_view symbol, const UnitIndex* user);
  std::optional<Die> definition_of(const Die& declared_record);

 private:
  // False if there is none left, or the limit is reached.
  bool search_next_unit();
  std::optional<Die> search_for_definition(const Die& declared);

  Dwarf* dwarf_;
  std::unordered_map<const Dwarf_CU*, UnitIndex> units_;

  Dwarf* searched_file_;  // then its supplement, then null
  Dwarf_CU* searched_unit_ = nullptr;
  std::uint64_t searched_entries_ = 0;
  std::unordered_map<std::uint64_t, Die> variables_;
  std::unordered_map<std::string_view, std::vector<Die>> records_;  // by name without its prefix
  std::unordered_map<const void*, std::optional<Die>> definitions_;
};

// The entry that a stub in place of a type unit's type stands for, or else the entry itself.
Die past_signature(const Die& die);

}  // namespace memprof::types
