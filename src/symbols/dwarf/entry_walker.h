#pragma once

#include <cstdint>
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
  };

  explicit EntryWalker(Bytes abbreviations) : abbreviation_section_(abbreviations) {}

  // `unit` starts with the unit's header, and may go on past its end.
  void start(Bytes unit, bool is_in_debug_types = false);
  // Goes to the next entry, at first the top one. False at the end, or at damage.
  bool next();

  const std::byte* entry() const { return entry_; }
  const std::byte* entry_end() const { return cursor_.rest().data(); }
  int depth() const { return depth_; }
  int tag() const { return current_->tag; }
  bool has(unsigned name) const;
  std::optional<Attribute> attribute(unsigned name) const;
  bool defines_record() const;

  std::uint8_t address_size() const { return format_.address_size; }
  std::uint8_t offset_size() const { return format_.offset_size; }
  // Whether the unit's entries may refer to those of other units.
  bool refers_outside() const { return refers_outside_; }

 private:
  // All that the sizes of a unit's entries depend on.
  struct UnitFormat {
    std::uint64_t abbreviation_offset = 0;
    std::uint16_t version = 0;
    std::uint8_t address_size = 0;
    std::uint8_t offset_size = 0;

    bool operator==(const UnitFormat&) const = default;
  };

  struct Abbreviation {
    int tag = 0;  // zero if the table has no such code
    bool has_children = false;
    bool has_fixed_size = true;
    std::uint64_t fixed_size = 0;
    std::size_t first_spec = 0;
    std::size_t spec_count = 0;
  };

  struct Spec {
    std::uint64_t name = 0;
    std::uint64_t form = 0;
    std::optional<std::uint8_t> size;
  };

  void read_abbreviations();
  std::optional<std::uint8_t> size_of(std::uint64_t form) const;
  Attribute take_value(ByteCursor& cursor, std::uint64_t form) const;
  std::span<const Spec> specs() const {
    return std::span(specs_).subspan(current_->first_spec, current_->spec_count);
  }

  Bytes abbreviation_section_;
  UnitFormat format_;
  std::vector<Abbreviation> abbreviations_;  // by code
  std::vector<Spec> specs_;
  bool refers_outside_ = false;

  ByteCursor cursor_{{}};
  const Abbreviation* current_ = nullptr;
  const std::byte* entry_ = nullptr;
  Bytes values_;
  int depth_ = 0;
};

// A little-endian number of up to eight bytes.
std::uint64_t number_in(Bytes bytes);

}  // namespace memprof::symbols
