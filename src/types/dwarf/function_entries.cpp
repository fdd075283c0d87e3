#include "function_entries.h"

#include <algorithm>
#include <span>
#include <utility>

namespace memprof::types {
namespace {

constexpr int kDeepestInlining = 256;
constexpr std::size_t kMostLocationEntries = 500'000;

using Ops = std::span<const Dwarf_Op>;

std::optional<Location> from_register(std::uint64_t number, std::uint64_t offset, bool is_address) {
  return number < decode::kScratchRegister
             ? std::optional(Location{.number = static_cast<decode::Register>(number),
                                      .offset = offset,
                                      .is_address = is_address})
             : std::nullopt;
}

std::optional<Location> in_register(const Dwarf_Op& op) {
  if (op.atom >= DW_OP_reg0 && op.atom <= DW_OP_reg31) {
    return from_register(op.atom - DW_OP_reg0, 0, false);
  }
  return op.atom == DW_OP_regx ? from_register(op.number, 0, false) : std::nullopt;
}

std::optional<Location> at_entry(Dwarf_Attribute& attribute, const Dwarf_Op& op) {
  Dwarf_Attribute inner;
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation_attr(&attribute, &op, &inner) != 0 ||
      dwarf_getlocation(&inner, &first, &count) != 0 || count != 1) {
    return std::nullopt;
  }
  auto location = in_register(*first);
  if (location) {
    location->base = Location::Base::kRegisterAtEntry;
  }
  return location;
}

// What an expression's first operation pushes.
std::optional<Location> first_term(Dwarf_Attribute& attribute, const Dwarf_Op& op,
                                   const std::optional<Location>& frame_base) {
  if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31) {
    return from_register(op.atom - DW_OP_breg0, op.number, true);
  }
  switch (op.atom) {
    case DW_OP_bregx:
      return from_register(op.number, op.number2, true);
    case DW_OP_call_frame_cfa:
      return Location{.base = Location::Base::kFrameAddress};
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
      return at_entry(attribute, op);
    case DW_OP_fbreg:
      return frame_base ? std::optional(Location{frame_base->base, frame_base->number,
                                                 frame_base->offset + op.number})
                        : std::nullopt;
    default:
      return std::nullopt;
  }
}

std::optional<std::uint64_t> pushed_constant(const Dwarf_Op& op) {
  if (op.atom >= DW_OP_lit0 && op.atom <= DW_OP_lit31) {
    return op.atom - DW_OP_lit0;
  }
  return op.atom >= DW_OP_const1u && op.atom <= DW_OP_consts ? std::optional(op.number)
                                                             : std::nullopt;
}

std::optional<Location> parse_piece(Dwarf_Attribute& attribute, Ops ops,
                                    const std::optional<Location>& frame_base) {
  if (ops.empty()) {
    return std::nullopt;
  }
  if (const auto location = in_register(ops.front())) {
    return ops.size() == 1 ? location : std::nullopt;
  }
  auto location = first_term(attribute, ops.front(), frame_base);
  if (!location) {
    return std::nullopt;
  }
  location->is_address = ops.back().atom != DW_OP_stack_value;
  ops = ops.subspan(1, ops.size() - (location->is_address ? 1 : 2));
  while (!ops.empty()) {
    const auto constant = ops.size() > 1 ? pushed_constant(ops[0]) : std::nullopt;
    if (ops[0].atom == DW_OP_plus_uconst) {
      location->offset += ops[0].number;
    } else if (constant && (ops[1].atom == DW_OP_plus || ops[1].atom == DW_OP_minus)) {
      location->offset += ops[1].atom == DW_OP_plus ? *constant : -*constant;
    } else {
      return std::nullopt;
    }
    ops = ops.subspan(constant ? 2 : 1);
  }
  return location;
}

// The pieces that have the form of a Location. `frame_base` is what DW_OP_fbreg counts from.
std::vector<Location> parse_location(Dwarf_Attribute& attribute, Ops ops,
                                     const std::optional<Location>& frame_base) {
  std::vector<Location> pieces;
  std::uint64_t bits_done = 0;
  while (!ops.empty()) {
    const auto end = std::ranges::find_if(ops, [](const Dwarf_Op& op) {
      return op.atom == DW_OP_piece || op.atom == DW_OP_bit_piece;
    });
    auto piece = parse_piece(attribute, {ops.begin(), end}, frame_base);
    const bool is_whole = end == ops.end();
    if (piece && bits_done % 8 == 0 && (is_whole ? bits_done == 0 : end->atom == DW_OP_piece)) {
      piece->piece_offset = bits_done / 8;
      piece->piece_size = is_whole ? std::nullopt : std::optional(end->number);
      pieces.push_back(*piece);
    }
    if (is_whole) {
      break;
    }
    bits_done += end->number * (end->atom == DW_OP_piece ? 8 : 1);
    ops = {end + 1, ops.end()};
  }
  return pieces;
}

std::optional<Location> frame_base_of(const Die& function) {
  auto attribute = function.attribute(DW_AT_frame_base);
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  return attribute && dwarf_getlocation(&*attribute, &first, &count) == 0
             ? parse_piece(*attribute, {first, count}, std::nullopt)
             : std::nullopt;
}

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
