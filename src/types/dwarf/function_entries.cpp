#include "function_entries.h"

#include <utility>

namespace memprof::types {
namespace {

constexpr int kDeepestInlining = 256;
constexpr std::size_t kMostLocationEntries = 500'000;

}  // namespace

FunctionEntries::FunctionEntries(const Die& function) : frame_base_(frame_base_of(function)) {
  visit_scope(function, function.code_ranges(), 0);
}

void FunctionEntries::visit_scope(const Die& scope, const std::vector<AddressRange>& code,
                                  int depth) {
  scope.for_each_child([&](const Die& die) {
    if (die.offset() <= last_visited_ || depth > kDeepestInlining) {
      return;
    }
    last_visited_ = die.offset();
    const int tag = die.tag();
    if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
      add_variable(die, code);
    } else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) {
      auto attribute = die.attribute(tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc);
      if (Dwarf_Addr address = 0; attribute && dwarf_formaddr(&*attribute, &address) == 0) {
        call_sites.try_emplace(address, die);
      }
    } else if (tag == DW_TAG_GNU_formal_parameter_pack) {
      visit_scope(die, code, depth + 1);
    } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
      const std::vector<AddressRange> inner = die.code_ranges();
      if (tag == DW_TAG_inlined_subroutine && die.name() == "allocate") {
        allocate_calls.push_back({die, inner});
      }
      visit_scope(die, inner, depth + 1);
    }
  });
}

void FunctionEntries::add_variable(const Die& variable, const std::vector<AddressRange>& code) {
  auto attribute = variable.attribute(DW_AT_location);
  Dwarf_Addr base = 0;
  AddressRange range;
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  for (ptrdiff_t next = 0; attribute && ++entries_read_ < kMostLocationEntries &&
                           (next = dwarf_getlocations(&*attribute, next, &base, &range.start,
                                                      &range.end, &first, &count)) > 0;) {
    // A single expression holds throughout its scope.
    const bool is_single = range.start == 0 && range.end == UINT64_MAX;
    for (const Location& location : parse_location(*attribute, {first, count}, frame_base_)) {
      for (const auto& range_of_code :
           is_single ? std::span(code) : std::span(&std::as_const(range), 1)) {
        if (++entries_read_ < kMostLocationEntries) {
          locations.push_back({variable, range_of_code, location, is_single});
        }
      }
    }
  }
}

std::optional<Die> FunctionEntries::callee(std::uint64_t return_address) const {
  const auto site = call_sites.find(return_address);
  if (site == call_sites.end()) {
    return std::nullopt;
  }
  return site->second.reference(site->second.tag() == DW_TAG_call_site ? DW_AT_call_origin
                                                                       : DW_AT_abstract_origin);
}

}  // namespace memprof::types
