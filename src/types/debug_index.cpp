#include "debug_index.h"

#include <algorithm>
#include <array>

namespace memprof::types {
namespace {

// A few seconds' worth.
constexpr std::uint64_t kMostEntriesSearched = 20'000'000;
constexpr int kDeepestScope = 32;

// In C++ a name means one type throughout the program. In C each unit may have its own.
bool has_one_definition_rule(const Die& die) {
  constexpr auto kCxx = std::to_array<std::uint64_t>(
      {DW_LANG_C_plus_plus, DW_LANG_C_plus_plus_03, DW_LANG_C_plus_plus_11, DW_LANG_C_plus_plus_14,
       0x2a, 0x2b});  // C++17 and C++20, which older headers lack
  const auto unit = die.unit();
  return unit && std::ranges::find(kCxx, unit->number(DW_AT_language)) != kCxx.end();
}

bool have_same_members(const Die& left, const Die& right) {
  const auto names = [](const Die& record) {
    std::vector<std::string_view> all;
    record.for_each_child([&](const Die& child) {
      if (child.tag() == DW_TAG_member) {
        all.push_back(child.name());
      }
    });
    return all;
  };
  return left.number(DW_AT_byte_size) == right.number(DW_AT_byte_size) &&
         names(left) == names(right);
}

}  // namespace

Die past_signature(const Die& die) { return die.reference(DW_AT_signature).value_or(die); }

const UnitIndex* DebugIndex::unit_of(const Die& die) {
  if (const auto known = units_.find(die.raw()->cu); known != units_.end()) {
    return &known->second;
  }
  const auto top = die.unit();
  return top ? &units_.try_emplace(die.raw()->cu, *top).first->second : nullptr;
}

const UnitIndex* DebugIndex::unit_at_offset(std::uint64_t offset) {
  Dwarf_Die top;
  return dwarf_offdie(dwarf_, offset, &top) != nullptr ? unit_of(Die(top)) : nullptr;
}

std::string DebugIndex::prefix_of(const Die& die) {
  std::string prefix;
  Die current = die;
  for (int depth = 0; depth < kDeepestScope; ++depth) {
    if (const auto origin = current.reference(DW_AT_abstract_origin)) {
      current = *origin;
    } else if (const auto declaration = current.reference(DW_AT_specification)) {
      current = *declaration;
    } else {
      const UnitIndex* const unit = unit_of(current);
      const auto scope = unit != nullptr ? unit->scope_of(current) : std::nullopt;
      if (!scope || scope->tag() == DW_TAG_subprogram) {
        break;
      }
      current = past_signature(*scope);
      if (!current.name().empty()) {
        prefix.insert(0, std::string(current.name()) + "::");
      }
    }
  }
  return prefix;
}

bool DebugIndex::search_next_unit() {
  Dwarf_Die top;
  while (searched_file_ != nullptr && searched_entries_ < kMostEntriesSearched) {
    if (dwarf_get_units(searched_file_, searched_unit_, &searched_unit_, nullptr, nullptr, &top,
                        nullptr) != 0) {
      searched_file_ = searched_file_ == dwarf_ ? dwarf_getalt(dwarf_) : nullptr;
      searched_unit_ = nullptr;
    } else if (const UnitIndex* unit = top.addr != nullptr ? unit_of(Die(top)) : nullptr) {
      searched_entries_ += unit->entry_count() + 1;
      if (searched_file_ == dwarf_) {
        variables_.insert(unit->variables().begin(), unit->variables().end());
      }
      for (const Die& record : unit->defined_records()) {
        records_[record.name()].push_back(record);
      }
      return true;
    }
  }
  return false;
}

std::optional<Die> DebugIndex::variable(StaticPlace place, std::string_view symbol,
                                        const UnitIndex* user) {
  if (user != nullptr) {
    if (const auto found = user->variables().find(place.key()); found != user->variables().end()) {
      return found->second;
    }
    if (const auto declared = symbol.empty() ? std::nullopt : user->declaration_of(symbol)) {
      return declared;
    }
  }
  while (!variables_.contains(place.key())) {
    if (!search_next_unit()) {
      return std::nullopt;
    }
  }
  return variables_.at(place.key());
}

std::optional<Die> DebugIndex::definition_of(const Die& declared_record) {
  if (const auto known = definitions_.find(declared_record.id()); known != definitions_.end()) {
    return known->second;
  }
  return definitions_[declared_record.id()] = search_for_definition(declared_record);
}

std::optional<Die> DebugIndex::search_for_definition(const Die& declared) {
  if (declared.name().empty()) {
    return std::nullopt;
  }
  const std::string prefix = prefix_of(declared);
  const bool is_unique = has_one_definition_rule(declared);
  std::optional<Die> found;
  const std::vector<Die>& candidates = records_[declared.name()];
  for (std::size_t index = 0; !(found && is_unique); ++index) {
    while (index == candidates.size()) {
      if (!search_next_unit()) {
        return found;
      }
    }
    const Die candidate = candidates[index];
    const UnitIndex* const unit = unit_of(candidate);
    const auto scope = unit != nullptr ? unit->scope_of(candidate) : std::nullopt;
    // One in a function or an anonymous namespace is that unit's own.
    if ((scope && (scope->tag() == DW_TAG_subprogram || past_signature(*scope).name().empty())) ||
        prefix_of(candidate) != prefix) {
      continue;
    }
    if (found && !have_same_members(*found, candidate)) {
      return std::nullopt;
    }
    found = found.value_or(candidate);
  }
  return found;
}

}  // namespace memprof::types
