#include "unit_index.h"

#include <algorithm>

namespace memprof::types {
namespace {

constexpr int kDeepestEntry = 256;

}  // namespace

UnitIndex::UnitIndex(const Die& unit) {
  unit.for_each_child([&](const Die& die) { visit(die, std::nullopt, 0); });
  range_index_ = symbols::RangeIndex(ranges_);
}

void UnitIndex::visit(const Die& die, std::optional<std::uint32_t> scope, int depth) {
  // Damaged sibling links could lead through the same entries again and again.
  if (die.offset() <= last_visited_ || depth > kDeepestEntry) {
    return;
  }
  last_visited_ = die.offset();
  ++entry_count_;
  const int tag = die.tag();
  const bool is_record = die.is_record();
  if (tag == DW_TAG_variable) {
    add_variable(die, !scope);
  } else if (tag == DW_TAG_typedef && (!scope || !scopes_[*scope].die.is_record())) {
    if (const auto target = die.reference(DW_AT_type); target && target->is_record()) {
      aliases_.try_emplace(target->id(), die.name());
    }
  } else if (is_record && die.has(DW_AT_byte_size) && !die.has(DW_AT_declaration)) {
    defined_records_.push_back(die);
  }
  const bool has_code =
      tag == DW_TAG_subprogram && (die.has(DW_AT_low_pc) || die.has(DW_AT_ranges));
  if (has_code) {
    add_function(die);
  }
  if (dwarf_haschildren(die.raw()) <= 0 || tag == DW_TAG_enumeration_type ||
      tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) {
    return;
  }
  const bool is_scope = is_record || tag == DW_TAG_namespace ||
                        (tag == DW_TAG_subprogram && !die.has(DW_AT_declaration));
  auto inner = scope;
  if (is_scope) {
    inner = static_cast<std::uint32_t>(scopes_.size());
    scopes_.push_back({die, last_visited_, last_visited_, scope});
  }
  die.for_each_child([&](const Die& child) { visit(child, inner, depth + 1); });
  if (is_scope) {
    scopes_[*inner].last = last_visited_;
  }
}

void UnitIndex::add_function(const Die& die) {
  for (const symbols::AddressRange& range : die.code_ranges()) {
    const auto [entry, is_new] = range_by_start_.try_emplace(range.start, ranges_.size());
    if (is_new) {
      ranges_.push_back(range);
      function_of_range_.emplace_back(die);
    } else {
      function_of_range_[entry->second].reset();
    }
  }
}

void UnitIndex::add_variable(const Die& die, bool is_at_top) {
  if (const auto place = die.static_place()) {
    variables_.try_emplace(place->key(), die);
  } else if (die.has(DW_AT_declaration) && die.has(DW_AT_external) &&
             (is_at_top || die.has(DW_AT_linkage_name))) {
    declarations_.try_emplace(die.linkage_name(), die);
  }
}

std::optional<Die> UnitIndex::function_at(std::uint64_t address) const {
  const auto range = range_index_.find(address);
  return range ? function_of_range_[*range] : std::nullopt;
}

std::optional<Die> UnitIndex::scope_of(const Die& die) const {
  const auto after = std::ranges::lower_bound(scopes_, die.offset(), {}, &Scope::first);
  if (after == scopes_.begin()) {
    return std::nullopt;
  }
  std::optional scope = static_cast<std::uint32_t>(after - scopes_.begin() - 1);
  while (scope && scopes_[*scope].last < die.offset()) {
    scope = scopes_[*scope].parent;
  }
  return scope ? std::optional(scopes_[*scope].die) : std::nullopt;
}

std::string_view UnitIndex::alias_of(const Die& record) const {
  const auto found = aliases_.find(record.id());
  return found != aliases_.end() ? found->second : "";
}

std::optional<Die> UnitIndex::declaration_of(std::string_view symbol) const {
  const auto found = declarations_.find(symbol);
  return found != declarations_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace memprof::types
