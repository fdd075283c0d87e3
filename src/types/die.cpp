#include "die.h"

namespace memprof::types {
namespace {

constexpr std::size_t kMostCodeRanges = 1 << 16;

std::optional<Die> referenced_by(Dwarf_Attribute* attribute) {
  Dwarf_Die target;
  return dwarf_formref_die(attribute, &target) != nullptr ? std::optional(Die(target))
                                                          : std::nullopt;
}

}  // namespace

bool Die::is_record() const {
  const int kind = tag();
  return kind == DW_TAG_structure_type || kind == DW_TAG_class_type || kind == DW_TAG_union_type;
}

std::optional<Die> Die::unit() const {
  Dwarf_Die top;
  return dwarf_diecu(&raw_, &top, nullptr, nullptr) != nullptr ? std::optional(Die(top))
                                                               : std::nullopt;
}

std::optional<Dwarf_Attribute> Die::attribute(unsigned name) const {
  Dwarf_Attribute found;
  return dwarf_attr(&raw_, name, &found) != nullptr ? std::optional(found) : std::nullopt;
}

std::optional<std::uint64_t> Die::number(unsigned name) const {
  Dwarf_Attribute found;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&raw_, name, &found), &value) == 0 ? std::optional(value)
                                                                       : std::nullopt;
}

std::optional<Die> Die::reference(unsigned name) const {
  Dwarf_Attribute found;
  return referenced_by(dwarf_attr(&raw_, name, &found));
}

std::vector<symbols::AddressRange> Die::code_ranges() const {
  std::vector<symbols::AddressRange> ranges;
  Dwarf_Addr base = 0;
  symbols::AddressRange range;
  std::size_t read = 0;
  for (ptrdiff_t next = 0;
       (next = dwarf_ranges(&raw_, next, &base, &range.start, &range.end)) > 0 &&
       ++read < kMostCodeRanges;) {
    // A linker leaves the code that it drops at address zero, or at the very top.
    if (range.start != 0 && range.start < range.end) {
      ranges.push_back(range);
    }
  }
  return ranges;
}

std::string_view Die::text(unsigned name) const {
  Dwarf_Attribute found;
  const char* const value = dwarf_formstring(dwarf_attr_integrate(&raw_, name, &found));
  return value != nullptr ? value : "";
}

std::string_view Die::linkage_name() const {
  const std::string_view mangled = text(DW_AT_linkage_name);
  return mangled.empty() ? name() : mangled;
}

bool Die::is_marked(unsigned flag) const { return dwarf_hasattr_integrate(&raw_, flag) != 0; }

std::optional<Die> Die::type() const {
  Dwarf_Attribute found;
  return referenced_by(dwarf_attr_integrate(&raw_, DW_AT_type, &found));
}

}  // namespace memprof::types
