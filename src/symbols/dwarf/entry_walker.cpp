#include "entry_walker.h"

#include <algorithm>
#include <utility>

#include <dwarf.h>

#include "leb128.h"
#include "memprof/symbols/die.h"

namespace memprof::symbols {
namespace {

// Compilers count codes from one, and need a few thousand.
constexpr std::uint64_t kHighestCode = 1 << 16;
constexpr std::size_t kMostAttributes = 256;
// A table is read twice at most for each version of DWARF that uses it.
constexpr std::uint64_t kMostPassesOverTables = 8;
constexpr std::uint64_t kSpareTableBytes = 1 << 20;

}  // namespace

std::uint64_t number_in(Bytes bytes) {
  std::uint64_t number = 0;
  std::ranges::copy(bytes.first(std::min(bytes.size(), sizeof number)),
                    reinterpret_cast<std::byte*>(&number));
  return number;
}

std::uint64_t size_from_length(Bytes start) {
  ByteCursor cursor(start);
  const std::uint64_t length = cursor.read<std::uint32_t>();
  return length != DWARF3_LENGTH_64_BIT
             ? 4 + length
             : kLongestLengthField + std::min(cursor.read<std::uint64_t>(), UINT64_MAX / 2);
}

std::uint64_t EntryWalker::Attribute::number() const {
  ByteCursor cursor(value);
  const bool is_leb128 = form == DW_FORM_udata || form == DW_FORM_implicit_const ||
                         form == DW_FORM_strx || form == DW_FORM_GNU_str_index;
  return is_leb128 ? read_leb128(cursor) : number_in(value);
}

EntryWalker::EntryWalker(Bytes abbreviations)
    : abbreviation_section_(abbreviations),
      table_bytes_left_(kSpareTableBytes + kMostPassesOverTables * abbreviations.size()) {}

void EntryWalker::start(Bytes unit, bool is_in_debug_types) {
  cursor_ = ByteCursor(unit);
  UnitFormat format{.offset_size = 4};
  std::uint64_t length = cursor_.read<std::uint32_t>();
  if (length == DWARF3_LENGTH_64_BIT) {
    format.offset_size = 8;
    length = cursor_.read<std::uint64_t>();
  }
  cursor_ = ByteCursor(cursor_.take(std::min(length, cursor_.rest().size())));
  format.version = cursor_.read<std::uint16_t>();
  int type = is_in_debug_types ? DW_UT_type : DW_UT_compile;
  if (format.version >= 5) {
    type = cursor_.read<std::uint8_t>();
    format.address_size = cursor_.read<std::uint8_t>();
  }
  format.abbreviation_offset = number_in(cursor_.take(format.offset_size));
  if (format.version < 5) {
    format.address_size = cursor_.read<std::uint8_t>();
  }
  header_id_.reset();
  if (type == DW_UT_type || type == DW_UT_split_type) {
    cursor_.take(8U + format.offset_size);  // its signature, and the offset of its type
  } else if (type == DW_UT_skeleton || type == DW_UT_split_compile) {
    header_id_ = cursor_.read<std::uint64_t>();
  }
  if (std::exchange(format_, format) != format) {
    choose_table();
  }
  met_damage_ = false;
  current_ = nullptr;
  depth_ = 0;
}

void EntryWalker::choose_table() {
  const auto [kept, is_new] = tables_.try_emplace(format_);
  table_ = kept->second ? kept->second : std::make_shared<const Table>(read_table());
  if (!is_new) {
    kept->second = table_;
  }
}

EntryWalker::Table EntryWalker::read_table() {
  const Bytes rest = from_offset(abbreviation_section_, format_.abbreviation_offset);
  const Bytes bytes = rest.first(std::min(rest.size(), table_bytes_left_));
  ByteCursor cursor(bytes);
  const auto bytes_read = [&] { return bytes.size() - cursor.rest().size(); };
  Table table;
  for (std::uint64_t code = 0; (code = read_leb128(cursor)) != 0 && code <= kHighestCode;) {
    table.abbreviations.resize(std::max(table.abbreviations.size(), code + 1));
    Abbreviation& added = table.abbreviations[code];
    added = {.tag = static_cast<int>(read_leb128(cursor)),
             .has_children = cursor.read<std::uint8_t>() != 0,
             .first_spec = table.specs.size()};
    const std::uint64_t list_start = bytes_read();
    added.list_offset = format_.abbreviation_offset + list_start;
    for (Spec spec; (spec = {read_leb128(cursor), read_leb128(cursor)}).name != 0;) {
      if (spec.form == DW_FORM_implicit_const) {
        spec.constant_offset = static_cast<std::uint32_t>(bytes_read() - list_start);
        read_leb128(cursor);
      }
      table.refers_outside |= spec.form == DW_FORM_ref_addr || spec.form == DW_FORM_ref_sig8 ||
                              spec.form == DW_FORM_indirect;
      spec.size = size_of(spec.form);
      added.has_fixed_size &= spec.size.has_value();
      added.fixed_size += spec.size.value_or(0);
      added.spec_count = std::min(added.spec_count + 1, kMostAttributes);
      table.specs.push_back(spec);
    }
  }
  table_bytes_left_ -= std::min(table_bytes_left_, bytes_read() + table.abbreviations.size());
  return table;
}

std::optional<std::uint8_t> EntryWalker::size_of(std::uint64_t form) const {
  // clang-format off
  switch (form) {
    case DW_FORM_flag_present: case DW_FORM_implicit_const:
      return 0;
    case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_strx1: case DW_FORM_addrx1:
    case DW_FORM_flag:
      return 1;
    case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
      return 2;
    case DW_FORM_strx3: case DW_FORM_addrx3:
      return 3;
    case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_strx4: case DW_FORM_addrx4:
    case DW_FORM_ref_sup4:
      return 4;
    case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8: case DW_FORM_ref_sup8:
      return 8;
    case DW_FORM_data16:
      return 16;
    case DW_FORM_addr:
      return format_.address_size;
    case DW_FORM_ref_addr:
      return format_.version == 2 ? format_.address_size : format_.offset_size;
    case DW_FORM_sec_offset: case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_strp_sup:
    case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
      return format_.offset_size;
    default:
      return std::nullopt;
  }
  // clang-format on
}

EntryWalker::Attribute EntryWalker::take_value(ByteCursor& cursor, std::uint64_t form) const {
  while (form == DW_FORM_indirect) {
    form = read_leb128(cursor);
  }
  const Bytes rest = cursor.rest();
  switch (form) {
    case DW_FORM_exprloc:
    case DW_FORM_block:
      return {DW_FORM_block, cursor.take(read_leb128(cursor))};
    case DW_FORM_block1:
      return {DW_FORM_block, cursor.take(cursor.read<std::uint8_t>())};
    case DW_FORM_block2:
      return {DW_FORM_block, cursor.take(cursor.read<std::uint16_t>())};
    case DW_FORM_block4:
      return {DW_FORM_block, cursor.take(cursor.read<std::uint32_t>())};
    case DW_FORM_string:
      return {form, cursor.take(text_before_nul(rest).size() + 1)};
    default:
      if (const auto size = size_of(form)) {
        return {form, cursor.take(*size)};
      }
      read_leb128(cursor);  // as all the other forms are
      return {form, rest.first(rest.size() - cursor.rest().size())};
  }
}

bool EntryWalker::next() {
  depth_ += current_ != nullptr && current_->has_children ? 1 : 0;
  entry_ = cursor_.rest().data();
  std::uint64_t code = 0;
  // A zero ends a list of children.
  while (depth_ >= 0 && (code = read_leb128(cursor_)) == 0 && cursor_.ok()) {
    entry_ = cursor_.rest().data();
    --depth_;
  }
  if (code == 0 || (depth_ == 0 && current_ != nullptr)) {
    met_damage_ = current_ == nullptr;
    return false;
  }
  if (code >= table_->abbreviations.size() || table_->abbreviations[code].tag == 0) {
    met_damage_ = true;
    return false;
  }
  current_ = &table_->abbreviations[code];
  values_ = cursor_.rest();
  if (current_->has_fixed_size) {
    cursor_.take(current_->fixed_size);
  } else {
    for (const Spec& spec : specs()) {
      if (spec.size) {
        cursor_.take(*spec.size);
      } else {
        take_value(cursor_, spec.form);
      }
    }
  }
  met_damage_ = !cursor_.ok();
  return cursor_.ok();
}

bool EntryWalker::has(unsigned name) const {
  return std::ranges::find(specs(), name, &Spec::name) != specs().end();
}

std::optional<EntryWalker::Attribute> EntryWalker::attribute(unsigned name) const {
  ByteCursor cursor(values_);
  for (const Spec& spec : has(name) ? specs() : std::span<const Spec>()) {
    if (const Attribute found = take_value(cursor, spec.form); spec.name == name) {
      return spec.form != DW_FORM_implicit_const
                 ? found
                 : Attribute{spec.form, from_offset(abbreviation_section_,
                                                    current_->list_offset + spec.constant_offset)};
    }
  }
  return std::nullopt;
}

void EntryWalker::append_signatures(std::vector<std::uint64_t>& signatures) const {
  ByteCursor cursor(values_);
  for (const Spec& spec : specs()) {
    if (const Attribute found = take_value(cursor, spec.form); found.form == DW_FORM_ref_sig8) {
      signatures.push_back(found.number());
    }
  }
}

std::optional<std::uint64_t> EntryWalker::split_id() const {
  const auto id = attribute(DW_AT_GNU_dwo_id);
  return id && !header_id_ ? id->number() : header_id_;
}

// It reads a table as far as the top entry's abbreviation, afresh for each unit.
std::uint64_t EntryWalker::listing_cost() const {
  return kLeastListingCost + (current_ != nullptr
                                  ? current_->list_offset - format_.abbreviation_offset
                                  : abbreviation_section_.size());
}

bool EntryWalker::defines_record() const {
  return is_record_tag(tag()) && has(DW_AT_byte_size) && !has(DW_AT_declaration);
}

}  // namespace memprof::symbols
