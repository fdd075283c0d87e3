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

}  // namespace

std::uint64_t number_in(Bytes bytes) {
  std::uint64_t number = 0;
  std::ranges::copy(bytes.first(std::min(bytes.size(), sizeof number)),
                    reinterpret_cast<std::byte*>(&number));
  return number;
}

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
  if (type == DW_UT_type || type == DW_UT_split_type) {
    cursor_.take(8U + format.offset_size);  // its signature, and the offset of its type
  } else if (type == DW_UT_skeleton || type == DW_UT_split_compile) {
    cursor_.take(8);  // its id
  }
  if (std::exchange(format_, format) != format) {
    read_abbreviations();
  }
  current_ = nullptr;
  depth_ = 0;
}

void EntryWalker::read_abbreviations() {
  abbreviations_.clear();
  specs_.clear();
  refers_outside_ = false;
  ByteCursor table(abbreviation_section_);
  table.take(format_.abbreviation_offset);
  for (std::uint64_t code = 0; (code = read_leb128(table)) != 0 && code <= kHighestCode;) {
    abbreviations_.resize(std::max(abbreviations_.size(), code + 1));
    Abbreviation& added = abbreviations_[code] = {.tag = static_cast<int>(read_leb128(table)),
                                                  .has_children = table.read<std::uint8_t>() != 0,
                                                  .first_spec = specs_.size()};
    for (Spec spec; (spec = {read_leb128(table), read_leb128(table)}).name != 0;) {
      if (spec.form == DW_FORM_implicit_const) {
        read_leb128(table);
      }
      refers_outside_ |= spec.form == DW_FORM_ref_addr || spec.form == DW_FORM_ref_sig8 ||
                         spec.form == DW_FORM_indirect;
      spec.size = size_of(spec.form);
      added.has_fixed_size &= spec.size.has_value();
      added.fixed_size += spec.size.value_or(0);
      added.spec_count = std::min(added.spec_count + 1, kMostAttributes);
      specs_.push_back(spec);
    }
  }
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
  if (code >= abbreviations_.size() || abbreviations_[code].tag == 0 ||
      (depth_ == 0 && current_ != nullptr)) {
    return false;
  }
  current_ = &abbreviations_[code];
  values_ = cursor_.rest();
  if (current_->has_fixed_size) {
    cursor_.take(current_->fixed_size);
    return cursor_.ok();
  }
  for (const Spec& spec : specs()) {
    if (spec.size) {
      cursor_.take(*spec.size);
    } else {
      take_value(cursor_, spec.form);
    }
  }
  return cursor_.ok();
}

bool EntryWalker::has(unsigned name) const {
  return std::ranges::find(specs(), name, &Spec::name) != specs().end();
}

std::optional<EntryWalker::Attribute> EntryWalker::attribute(unsigned name) const {
  ByteCursor cursor(values_);
  for (const Spec& spec : has(name) ? specs() : std::span<const Spec>()) {
    if (const Attribute found = take_value(cursor, spec.form); spec.name == name) {
      return found;
    }
  }
  return std::nullopt;
}

bool EntryWalker::defines_record() const {
  return is_record_tag(tag()) && has(DW_AT_byte_size) && !has(DW_AT_declaration);
}

}  // namespace memprof::symbols
