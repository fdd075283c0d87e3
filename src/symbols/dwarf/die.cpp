#include "memprof/symbols/die.h"

#include <span>

namespace memprof::symbols {
namespace {

constexpr std::size_t kMostCodeRanges = 1 << 16;

std::optional<Die> referenced_by(Dwarf_Attribute* attribute) {
  Dwarf_Die target;
  return dwarf_formref_die(attribute, &target) != nullptr ? std::optional(Die(target))
                                                          : std::nullopt;
}

std::optional<std::uint64_t> operand_of(Dwarf_Attribute& location, const Dwarf_Op& operation) {
  Dwarf_Attribute indexed;
  std::uint64_t value = 0;
  switch (operation.atom) {
    case DW_OP_addr:
    case DW_OP_const4u:
    case DW_OP_const8u:
      return operation.number;
    case DW_OP_addrx:
    case DW_OP_constx:
    case DW_OP_GNU_addr_index:
    case DW_OP_GNU_const_index:
      if (dwarf_getlocation_attr(&location, &operation, &indexed) == 0 &&
          (dwarf_formaddr(&indexed, &value) == 0 || dwarf_formudata(&indexed, &value) == 0)) {
        return value;
      }
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace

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

std::vector<AddressRange> Die::stated_ranges(std::size_t most) const {
  std::vector<AddressRange> ranges;
  Dwarf_Addr base = 0;
  AddressRange range;
  for (ptrdiff_t next = 0;
       ranges.size() < most &&
       (next = dwarf_ranges(&raw_, next, &base, &range.start, &range.end)) > 0;) {
    ranges.push_back(range);
  }
  return ranges;
}

std::vector<AddressRange> Die::code_ranges() const {
  std::vector<AddressRange> ranges = stated_ranges(kMostCodeRanges);
  std::erase_if(ranges,
                [](AddressRange range) { return range.start == 0 || range.start >= range.end; });
  return ranges;
}

std::optional<StaticPlace> Die::static_place() const {
  auto location = attribute(DW_AT_location);
  Dwarf_Block block;
  // Most are locals, and libdw keeps every expression that it has parsed.
  if (!location || dwarf_formblock(&*location, &block) != 0 || block.length < 2 ||
      (block.data[0] >= DW_OP_lit0 && block.data[0] <= DW_OP_bregx)) {
    return std::nullopt;
  }
  // Go uses a form that libdw takes only from DWARF 3. For so short a block the bytes are the same.
  if (location->form == DW_FORM_block1 && block.length < 0x80) {
    location->form = DW_FORM_exprloc;
  }
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(&*location, &first, &count) != 0 || count == 0 || count > 2) {
    return std::nullopt;
  }
  const std::span ops(first, count);
  const auto address = operand_of(*location, ops.front());
  if (address && (ops.back().atom == DW_OP_form_tls_address ||
                  ops.back().atom == DW_OP_GNU_push_tls_address)) {
    return StaticPlace{*address, true};
  }
  // clang gives globals that it merged as one address plus an offset; those are left out.
  return address && count == 1 ? std::optional(StaticPlace{*address}) : std::nullopt;
}

std::string_view Die::text(unsigned name) const {
  Dwarf_Attribute found;
  const char* const value = dwarf_formstring(dwarf_attr_integrate(&raw_, name, &found));
  return value != nullptr ? value : "";
}

std::string_view Die::linkage_name() const {
  for (const unsigned spelling : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    if (const std::string_view mangled = text(spelling); !mangled.empty()) {
      return mangled;
    }
  }
  return name();
}

bool Die::is_marked(unsigned flag) const { return dwarf_hasattr_integrate(&raw_, flag) != 0; }

std::optional<Die> Die::type() const {
  Dwarf_Attribute found;
  return referenced_by(dwarf_attr_integrate(&raw_, DW_AT_type, &found));
}

// dwarf_decl_file refuses file 0, which DWARF 5 allows and clang uses.
std::string_view Die::declaring_file() const {
  Dwarf_Attribute found;
  Dwarf_Word index = 0;
  Dwarf_Die top;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr_integrate(&raw_, DW_AT_decl_file, &found), &index) != 0 ||
      dwarf_cu_die(found.cu, &top, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ==
          nullptr ||
      dwarf_getsrcfiles(&top, &files, nullptr) != 0) {
    return "";
  }
  const char* const path = dwarf_filesrc(files, index, nullptr, nullptr);
  return path != nullptr ? path : "";
}

}  // namespace memprof::symbols
