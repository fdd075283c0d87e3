#include "source_lines.h"

#include <algorithm>
#include <filesystem>
#include <string>

namespace memprof::symbols {
namespace {

constexpr int kMaxScopeDepth = 512;

// A reproducible build has a relative compilation folder, which libdw has already put in front.
std::string source_path(const Die& unit, const char* name) {
  if (name == nullptr) {
    return "";
  }
  const std::string_view folder = unit.text(DW_AT_comp_dir);
  const std::filesystem::path base = folder.starts_with('/') ? folder : "";
  return (base / name).lexically_normal();
}

SourceFrame call_site(const Die& unit, const Die& inlined) {
  SourceFrame site;
  site.line = static_cast<std::uint32_t>(inlined.number(DW_AT_call_line).value_or(0));
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> file = inlined.number(DW_AT_call_file);
  if (file && dwarf_getsrcfiles(unit.raw(), &files, nullptr) == 0) {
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
    scopes_.push_back({Die(die), tag == DW_TAG_subprogram ? std::nullopt : enclosing});
    for (const AddressRange& range : Die(die).stated_ranges()) {
      if (range.start == 0) {
        dropped_code_end_ = std::max(dropped_code_end_, range.end);
      }
      ranges_.push_back(range);
      scope_of_range_.push_back(scope);
    }
    visit_children(die, scope, depth + 1);
  } while (dwarf_siblingof(&die, &die) == 0);
}

std::vector<Die> UnitScopes::chain_at(std::uint64_t address) const {
  std::vector<Die> chain;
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
    for (const AddressRange& range : Die(die).stated_ranges()) {
      if (range.start != 0) {
        ranges.push_back(range);
        unit_of_range_.push_back(units_.size());
      }
    }
    units_.push_back({Die(die)});
  }
  // Several units may claim one inline function. The linker keeps the first copy, so that must win.
  std::ranges::reverse(ranges);
  std::ranges::reverse(unit_of_range_);
  index_ = RangeIndex(ranges);
}

std::optional<Dwarf_Off> SourceLines::unit_at(std::uint64_t address) {
  const std::optional<std::uint32_t> range = index_.find(address);
  return range ? std::optional(units_[unit_of_range_[*range]].die.offset()) : std::nullopt;
}

SourceLines::Unit* SourceLines::parsed_unit_at(std::uint64_t address) {
  const std::optional<std::uint32_t> range = index_.find(address);
  if (!range) {
    return nullptr;
  }
  Unit& unit = units_[unit_of_range_[*range]];
  if (!unit.scopes) {
    unit.scopes.emplace(*unit.die.raw());
  }
  return &unit;
}

std::vector<Die> SourceLines::scopes_at(std::uint64_t address) {
  const Unit* const unit = parsed_unit_at(address);
  return unit != nullptr ? unit->scopes->chain_at(address) : std::vector<Die>();
}

std::vector<SourceFrame> SourceLines::frames_at(std::uint64_t address) {
  Unit* const found = parsed_unit_at(address);
  if (found == nullptr) {
    return {};
  }
  Unit& unit = *found;
  Dwarf_Line* row = dwarf_getsrc_die(unit.die.raw(), address);
  int line = 0;
  if (address < unit.scopes->dropped_code_end() || dwarf_lineno(row, &line) != 0) {
    return {};
  }

  std::vector<SourceFrame> frames{{
      .file = source_path(unit.die, dwarf_linesrc(row, nullptr, nullptr)),
      .line = static_cast<std::uint32_t>(line),
  }};
  for (const Die& scope : unit.scopes->chain_at(address)) {
    frames.back().function = scope.linkage_name();
    if (scope.tag() == DW_TAG_inlined_subroutine) {
      frames.push_back(call_site(unit.die, scope));
    }
  }
  return frames;
}

}  // namespace memprof::symbols
