#include "unit_summary.h"

#include <algorithm>
#include <optional>

#include <dwarf.h>

#include "leb128.h"

namespace memprof::symbols {
namespace {

// The unit's own part of a table, which an attribute of its top entry points to. A split unit has
// no such attribute.
Bytes part_of(Bytes table, const EntryWalker& top, unsigned base, std::uint64_t implied_base) {
  const auto offset = top.attribute(base);
  return from_offset(table, offset ? offset->number() : implied_base);
}

std::optional<std::uint64_t> element_of(Bytes table, std::uint64_t index, std::uint8_t size) {
  ByteCursor cursor(table);
  cursor.take(index, size);
  const std::uint64_t element = number_in(cursor.take(size));
  return cursor.ok() ? std::optional(element) : std::nullopt;
}

// Nothing if it takes libdw to tell.
std::optional<std::string_view> name_of(const EntryWalker& entry, const UnitSummary::Tables& own) {
  const auto name = entry.attribute(DW_AT_name);
  if (!name) {
    const bool inherits = entry.has(DW_AT_specification) || entry.has(DW_AT_abstract_origin);
    return inherits ? std::nullopt : std::optional("");
  }
  std::optional<std::uint64_t> offset;
  if (name->form == DW_FORM_string) {
    return text_before_nul(name->value);
  }
  if (name->form == DW_FORM_strp) {
    offset = name->number();
  } else if (name->form == DW_FORM_strx || name->form == DW_FORM_GNU_str_index ||
             (name->form >= DW_FORM_strx1 && name->form <= DW_FORM_strx4)) {
    offset = element_of(own.string_offsets, name->number(), entry.offset_size());
  }
  return offset ? std::optional(text_before_nul(from_offset(own.strings, *offset))) : std::nullopt;
}

}  // namespace

std::uint32_t UnitSummary::record_key(std::string_view name) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(name));
}

std::uint32_t UnitSummary::variable_key(std::uint64_t address) {
  return static_cast<std::uint32_t>(address);
}

UnitSummary::UnitSummary(EntryWalker& walker, const Tables& tables) : is_complete_(true) {
  const Tables own{tables.strings,
                   part_of(tables.string_offsets, walker, DW_AT_str_offsets_base,
                           walker.string_offsets_header_size()),
                   part_of(tables.addresses, walker, DW_AT_addr_base, 0)};
  while (is_complete_ && walker.next()) {
    if (walker.defines_record()) {
      const auto name = name_of(walker, own);
      is_complete_ = name.has_value();
      keys_.push_back(record_key(name.value_or("")));
    }
    const auto location =
        walker.tag() == DW_TAG_variable ? walker.attribute(DW_AT_location) : std::nullopt;
    if (!location || location->form != DW_FORM_block) {
      continue;
    }
    // These are the first operations that Die::static_place() accepts.
    ByteCursor expression(location->value);
    const auto operation = expression.read<std::uint8_t>();
    if (operation == DW_OP_addr || operation == DW_OP_const4u || operation == DW_OP_const8u) {
      keys_.push_back(variable_key(expression.read<std::uint32_t>()));
    } else if (operation == DW_OP_addrx || operation == DW_OP_constx ||
               operation == DW_OP_GNU_addr_index || operation == DW_OP_GNU_const_index) {
      const auto address =
          element_of(own.addresses, read_leb128(expression), walker.address_size());
      is_complete_ = address.has_value();
      keys_.push_back(variable_key(address.value_or(0)));
    }
  }
  std::ranges::sort(keys_);
}

UnitSummary::UnitSummary(const std::vector<UnitSummary>& parts) : is_complete_(true) {
  for (const UnitSummary& part : parts) {
    is_complete_ &= part.is_complete_;
    keys_.insert(keys_.end(), part.keys_.begin(), part.keys_.end());
  }
  std::ranges::sort(keys_);
}

bool UnitSummary::may_define(std::uint32_t key) const {
  return !is_complete_ || std::ranges::binary_search(keys_, key);
}

}  // namespace memprof::symbols
