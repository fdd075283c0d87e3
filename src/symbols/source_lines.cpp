#include "source_lines.h"

#include <algorithm>
#include <filesystem>
#include <string>

#include <dwarf.h>

namespace memprof::symbols {
namespace {

constexpr int kMaxScopeDepth = 512;

std::vector<AddressRange> code_ranges(Dwarf_Die& die) {
  std::vector<AddressRange> ranges;
  Dwarf_Addr base = 0;
  AddressRange range;
  for (ptrdiff_t next = 0;
       (next = dwarf_ranges(&die, next, &base, &range.start, &range.end)) > 0;) {
    ranges.push_back(range);
  }
  return ranges;
}

// Also looks in the declaration or the abstract function that `die` is an instance of.
const char* text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

std::optional<Dwarf_Word> number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  const bool found = dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0;
  return found ? std::optional(value) : std::nullopt;
}

std::string function_name(Dwarf_Die& die) {
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* name = text_attribute(die, attribute)) {
      return name;
    }
  }
  return "";
}

// A reproducible build has a relative compilation folder, which libdw has already put in front.
std::string source_path(Dwarf_Die& unit, const char* name) {
  if (name == nullptr) {
    return "";
  }
  const char* folder = text_attribute(unit, DW_AT_comp_dir);
  const std::filesystem::path base = folder != nullptr && folder[0] == '/' ? folder : "";
  return (base / name).lexically_normal();
}

SourceFrame call_site(Dwarf_Die& unit, Dwarf_Die& inlined) {
  SourceFrame site;
  site.line = static_cast<std::uint32_t>(number_attribute(inlined, DW_AT_call_line).value_or(0));
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> file = number_attribute(inlined, DW_AT_call_file);
  if (file && dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    site.file = source_path(unit, dwarf_filesrc(files, *file, nullptr, nullptr));
  }
  return site;
}

}  // namespace

UnitScopes::UnitScopes(Dwarf_Die unit) {
  visit_children(unit, std::nullopt, 0);
  index_ = RangeIndex(ranges_);
}

void UnitScopes::visit_children(Dwarf_Die parent, std::optional<std::uint32_t> enclosing,
                                int depth) {
  Dwarf_Die die;
  if (depth > kMaxScopeDepth || dwarf_child(&parent, &die) != 0) {
    return;
  }
  do {
    // Damaged sibling links could lead through the same entries again and again.
    if (dwarf_dieoffset(&die) <= last_visited_) {
      return;
    }
    last_visited_ = dwarf_dieoffset(&die);

    const int tag = dwarf_tag(&die);
    if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine) {
      visit_children(die, enclosing, depth + 1);
      continue;
    }
    const auto scope = static_cast<std::uint32_t>(scopes_.size());
    scopes_.push_back({die, tag == DW_TAG_subprogram ? std::nullopt : enclosing});
    for (const AddressRange& range : code_ranges(die)) {
      if (range.start == 0) {
        dropped_code_end_ = std::max(dropped_code_end_, range.end);
      }
      ranges_.push_back(range);
      scope_of_range_.push_back(scope);
    }
    visit_children(die, scope, depth + 1);
  } while (dwarf_siblingof(&die, &die) == 0);
}

std::vector<Dwarf_Die> UnitScopes::chain_at(std::uint64_t address) const {
  std::vector<Dwarf_Die> chain;
  if (const std::optional<std::uint32_t> range = index_.find(address)) {
    for (std::optional scope = scope_of_range_[*range]; scope;
         scope = scopes_[*scope].inlined_into) {
      chain.push_back(scopes_[*scope].die);
    }
  }
  return chain;
}

// The units' own ranges are the index, because clang writes no .debug_aranges.
SourceLines::SourceLines(const BinaryFiles& files) : dwarf_(files) {
  std::vector<AddressRange> ranges;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    if (die.addr == nullptr) {  // a version or type of unit that libdw does not know
      continue;
    }
    for (const AddressRange& range : code_ranges(die)) {
      if (range.start != 0) {
        ranges.push_back(range);
        unit_of_range_.push_back(units_.size());
      }
    }
    units_.push_back({die});
  }
  // Several units may claim one inline function. The linker keeps the first copy, so that must win.
  std::ranges::reverse(ranges);
  std::ranges::reverse(unit_of_range_);
  index_ = RangeIndex(ranges);
}

std::optional<Dwarf_Off> SourceLines::unit_at(std::uint64_t address) {
  const std::optional<std::uint32_t> range = index_.find(address);
  return range ? std::optional(dwarf_dieoffset(&units_[unit_of_range_[*range]].die)) : std::nullopt;
}

SourceLines::Unit* SourceLines::parsed_unit_at(std::uint64_t address) {
  const std::optional<std::uint32_t> range = index_.find(address);
  if (!range) {
    return nullptr;
  }
  Unit& unit = units_[unit_of_range_[*range]];
  if (!unit.scopes) {
    unit.scopes.emplace(unit.die);
  }
  return &unit;
}

std::vector<Dwarf_Die> SourceLines::scopes_at(std::uint64_t address) {
  const Unit* const unit = parsed_unit_at(address);
  return unit != nullptr ? unit->scopes->chain_at(address) : std::vector<Dwarf_Die>();
}

std::vector<SourceFrame> SourceLines::frames_at(std::uint64_t address) {
  Unit* const found = parsed_unit_at(address);
  if (found == nullptr) {
    return {};
  }
  Unit& unit = *found;
  Dwarf_Line* row = dwarf_getsrc_die(&unit.die, address);
  int line = 0;
  if (address < unit.scopes->dropped_code_end() || dwarf_lineno(row, &line) != 0) {
    return {};
  }

  std::vector<SourceFrame> frames{{
      .file = source_path(unit.die, dwarf_linesrc(row, nullptr, nullptr)),
      .line = static_cast<std::uint32_t>(line),
  }};
  for (Dwarf_Die& scope : unit.scopes->chain_at(address)) {
    frames.back().function = function_name(scope);
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
      frames.push_back(call_site(unit.die, scope));
    }
  }
  return frames;
}

}  // namespace memprof::symbols
