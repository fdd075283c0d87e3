#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "memprof/base/bytes.h"

namespace memprof::symbols {

// Steps through every entry of a unit in order, about twenty times as fast as libdw does.
//
// An entry is the code of an abbreviation, followed by the values of the attributes that the
// abbreviation lists (DWARF 5, section 7.5). Most abbreviations have only values of fixed sizes, so
// one addition passes the entry. This follows no links, so it ends however the unit is damaged.
class EntryWalker {
 public:
  struct Attribute {
    std::uint64_t form = 0;
    Bytes value;  // without the length of a block; a LEB128 number is still encoded

    // For a constant, an offset or an index, in any form.
    std::uint64_t number() const;
  };

  static constexpr std::uint64_t kLeastListingCost = 256;

  explicit EntryWalker(Bytes abbreviations);

  // `unit` starts with the unit's header, and may go on past its end.
  void start(Bytes unit, bool is_in_debug_types = false);
  // Goes to the next entry, at first the top one. False at the end, or at damage.
  bool next();
  bool met_damage() const { return met_damage_; }

  const std::byte* entry() const { return entry_; }
  const std::byte* entry_end() const { return cursor_.rest().data(); }
  int depth() const { return depth_; }
  int tag() const { return current_->tag; }
  bool has(unsigned name) const;
  std::optional<Attribute> attribute(unsigned name) const;
  bool defines_record() const;
  // Adds those of the type units that the entry refers to.
  void append_signatures(std::vector<std::uint64_t>& signatures) const;
  // Where the entry's list of attributes is in the abbreviations. Its DW_CHILDREN byte comes
  // before.
  std::uint64_t attribute_list_offset() const { return current_->list_offset; }

  // These two are for the top entry. The id is what a skeleton and its split unit have in common.
  std::optional<std::uint64_t> split_id() const;
  // What libdw keeps in memory to list the unit, in bytes of abbreviations.
  std::uint64_t listing_cost() const;

  std::uint16_t version() const { return format_.version; }
  std::uint8_t address_size() const { return format_.address_size; }
  std::uint8_t offset_size() const { return format_.offset_size; }
  // Of the unit's part of .debug_str_offsets.
  std::uint64_t string_offsets_header_size() const {
    return version() >= 5 ? 2U * offset_size() : 0;
  }
  // Whether the unit's entries may refer to those of other units.
  bool refers_outside() const { return table_->refers_outside; }

 private:
  // All that the sizes of a unit's entries depend on.
  struct UnitFormat {
    std::uint64_t abbreviation_offset = 0;
    std::uint16_t version = 0;
    std::uint8_t address_size = 0;
    std::uint8_t offset_size = 0;

    auto operator<=>(const UnitFormat&) const = default;
  };

  struct Abbreviation {
    int tag = 0;  // zero if the table has no such code
    bool has_children = false;
    bool has_fixed_size = true;
    std::uint64_t fixed_size = 0;
    std::uint64_t list_offset = 0;
    std::size_t first_spec = 0;
    std::size_t spec_count = 0;
  };

  struct Spec {
    std::uint64_t name = 0;
    std::uint64_t form = 0;
    std::optional<std::uint8_t> size;
    std::uint32_t constant_offset = 0;  // of a DW_FORM_implicit_const, from the start of the list
  };

  struct Table {
    std::vector<Abbreviation> abbreviations;  // by code
    std::vector<Spec> specs;
    bool refers_outside = false;
  };

  void choose_table();
  Table read_table();
  std::optional<std::uint8_t> size_of(std::uint64_t form) const;
  Attribute take_value(ByteCursor& cursor, std::uint64_t form) const;
  std::span<const Spec> specs() const {
    return std::span(table_->specs).subspan(current_->first_spec, current_->spec_count);
  }

  Bytes abbreviation_section_;
  UnitFormat format_;
  std::optional<std::uint64_t> header_id_;
  std::shared_ptr<const Table> table_;
  // Most tables serve one unit. So one is kept only once it is needed again; until then it is null.
  std::map<UnitFormat, std::shared_ptr<const Table>> tables_;
  // Sound tables do not overlap. Forged ones could make each unit read the whole section.
  std::uint64_t table_bytes_left_;

  ByteCursor cursor_{{}};
  const Abbreviation* current_ = nullptr;
  const std::byte* entry_ = nullptr;
  Bytes values_;
  int depth_ = 0;
  bool met_damage_ = false;
};

// A little-endian number of up to eight bytes.
std::uint64_t number_in(Bytes bytes);

inline constexpr std::uint64_t kLongestLengthField = 12;

// Of a unit or a line table, from the length that it starts with.
std::uint64_t size_from_length(Bytes start);

// Calls `visit` with each unit of a section that is in memory.
template <typename Visit>
void for_each_unit(Bytes section, Visit visit) {
  while (section.size() >= kLongestLengthField) {
    const Bytes unit = section.first(std::min(section.size(), size_from_length(section)));
    visit(unit);
    section = section.subspan(unit.size());
  }
}

inline Bytes from_offset(Bytes section, std::uint64_t offset) {
  return section.subspan(std::min(offset, section.size()));
}

}  // namespace memprof::symbols
