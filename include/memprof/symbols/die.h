#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "memprof/symbols/binary.h"

namespace memprof::symbols {

constexpr bool is_record_tag(int tag) {
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

// In one index. Any number of entries may share a list of ranges, so the file's size is no bound.
inline constexpr std::size_t kMostIndexedRanges = 1 << 24;

// An entry of debug info. It may be damaged in any way, and then its parts are missing.
class Die {
 public:
  explicit Die(const Dwarf_Die& raw) : raw_(raw) {}

  Dwarf_Die* raw() const { return &raw_; }
  // Unlike its offset, this tells it from the entries of other sections and files.
  const void* id() const { return raw_.addr; }
  Dwarf_Off offset() const { return dwarf_dieoffset(&raw_); }
  int tag() const { return dwarf_tag(&raw_); }
  bool is_record() const { return is_record_tag(tag()); }
  std::optional<Die> unit() const;
  // The type that a stub in place of a type unit's type stands for, or else the entry itself.
  Die past_signature() const { return reference(DW_AT_signature).value_or(*this); }

  // These look at the entry alone.
  std::optional<Dwarf_Attribute> attribute(unsigned name) const;
  bool has(unsigned name) const { return dwarf_hasattr(&raw_, name) != 0; }
  std::optional<std::uint64_t> number(unsigned name) const;
  std::optional<Die> reference(unsigned name) const;
  // A linker leaves the code that it drops at address zero, or at the very top. Only the first of
  // these has such ranges.
  std::vector<AddressRange> stated_ranges(std::size_t most) const;
  std::vector<AddressRange> code_ranges() const;
  // Nothing unless it is a variable with static or thread storage.
  std::optional<StaticPlace> static_place() const;

  // These also look in the declaration or the abstract entry that it is an instance of.
  std::string_view text(unsigned name) const;
  std::string_view name() const { return text(DW_AT_name); }
  std::string_view linkage_name() const;  // or else its name
  bool is_marked(unsigned flag) const;
  std::optional<Die> type() const;
  std::string_view declaring_file() const;  // empty if it is not known

  template <typename Visit>
  void for_each_child(Visit visit) const {
    Dwarf_Die child;
    // libdw refuses a sibling link that leads backwards, so this ends.
    for (int status = dwarf_child(&raw_, &child); status == 0;
         status = dwarf_siblingof(&child, &child)) {
      visit(Die(child));
    }
  }

 private:
  mutable Dwarf_Die raw_;  // libdw caches the abbreviation in it
};

}  // namespace memprof::symbols
