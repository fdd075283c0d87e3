#include "memprof/symbols/debug_info.h"

#include <algorithm>
#include <array>

#include "dwarf_file.h"

namespace memprof::symbols {
namespace {

// A few seconds' worth.
constexpr std::uint64_t kMostBytesSearched = 256 << 20;
constexpr int kDeepestScope = 32;

// In C++ a name means one type throughout the program. In C each unit may have its own.
bool has_one_definition_rule(const Die& die) {
  constexpr auto kCxx = std::to_array<std::uint64_t>(
      {DW_LANG_C_plus_plus, DW_LANG_C_plus_plus_03, DW_LANG_C_plus_plus_11, DW_LANG_C_plus_plus_14,
       0x2a, 0x2b});  // C++17 and C++20, which older headers lack
  const auto unit = die.unit();
  return unit && std::ranges::find(kCxx, unit->number(DW_AT_language)) != kCxx.end();
}

bool have_same_members(const Die& left, const Die& right) {
  const auto names = [](const Die& record) {
    std::vector<std::string_view> all;
    record.for_each_child([&](const Die& child) {
      if (child.tag() == DW_TAG_member) {
        all.push_back(child.name());
      }
    });
    return all;
  };
  return left.number(DW_AT_byte_size) == right.number(DW_AT_byte_size) &&
         names(left) == names(right);
}

}  // namespace

struct DebugInfo::Files {
  std::optional<DwarfFile> supplement;  // outlives `main`, which refers to it
  std::optional<DwarfFile> main;
  std::vector<DwarfUnit*> units;  // those of `main` first
  std::unordered_map<const Dwarf_CU*, DwarfUnit*> by_handle;
  std::vector<DwarfUnit*> unit_of_range;
  RangeIndex ranges;

  // Calls `visit` with each unit that may define `key`, until it returns true.
  template <typename Visit>
  void search(std::uint32_t key, Visit visit) {
    std::uint64_t searched = 0;
    for (DwarfUnit* const unit : units) {
      const UnitIndex* const index =
          unit->summary.may_define(key) ? unit->file.index(*unit) : nullptr;
      searched += index != nullptr ? unit->bytes.size() : 0;
      if (index != nullptr && (visit(*index) || searched > kMostBytesSearched)) {
        return;
      }
    }
  }
};

DebugInfo::DebugInfo(const BinaryFiles& files) : files_(std::make_unique<Files>()) {
  const ElfFile& holder = dwarf_holder(files);
  if (!has_debug_info(holder) ||
      (holder.section(".gnu_debugaltlink") != nullptr && !files.supplement)) {
    return;
  }
  DwarfFile* const supplement =
      files.supplement ? &files_->supplement.emplace(*files.supplement) : nullptr;
  const auto add = [&](DwarfUnit& unit) {
    files_->units.push_back(&unit);
    files_->by_handle.emplace(unit.top.raw()->cu, &unit);
  };
  // The units' own ranges are the index, because clang writes no .debug_aranges.
  std::vector<AddressRange> ranges;
  std::size_t ranges_left = kMostIndexedRanges;
  for (DwarfUnit& unit : files_->main.emplace(holder, supplement).units()) {
    add(unit);
    for (const AddressRange& range : unit.top.stated_ranges(ranges_left)) {
      --ranges_left;
      if (range.start != 0) {
        ranges.push_back(range);
        files_->unit_of_range.push_back(&unit);
      }
    }
  }
  if (supplement != nullptr && !files_->units.empty()) {
    std::ranges::for_each(supplement->units(), add);
  }
  // Several units may claim one inline function. The linker keeps the first copy, so that must win.
  std::ranges::reverse(ranges);
  std::ranges::reverse(files_->unit_of_range);
  files_->ranges = RangeIndex(ranges);
}

DebugInfo::~DebugInfo() = default;

const UnitIndex* DebugInfo::unit_at(std::uint64_t address) {
  const std::optional<std::uint32_t> range = files_->ranges.find(address);
  DwarfUnit* const unit = range ? files_->unit_of_range[*range] : nullptr;
  return unit != nullptr ? unit->file.index(*unit) : nullptr;
}

const UnitIndex* DebugInfo::unit_of(const Die& die) {
  const auto found = files_->by_handle.find(die.raw()->cu);
  return found != files_->by_handle.end() ? found->second->file.index(*found->second) : nullptr;
}

void DebugInfo::load_location_lists(const Die& function) {
  DwarfUnit& unit = *files_->by_handle.at(function.raw()->cu);
  unit.file.load_location_lists(unit);
}

std::optional<Die> DebugInfo::scope_of(const Die& die) {
  const UnitIndex* const unit = unit_of(die);
  return unit != nullptr ? unit->scope_of(die) : std::nullopt;
}

std::string DebugInfo::prefix_of(const Die& die) {
  std::string prefix;
  Die current = die;
  for (int depth = 0; depth < kDeepestScope; ++depth) {
    if (const auto origin = current.reference(DW_AT_abstract_origin)) {
      current = *origin;
    } else if (const auto declaration = current.reference(DW_AT_specification)) {
      current = *declaration;
    } else {
      const auto scope = scope_of(current);
      if (!scope || scope->tag() == DW_TAG_subprogram) {
        break;
      }
      current = scope->past_signature();
      if (!current.name().empty()) {
        prefix.insert(0, std::string(current.name()) + "::");
      }
    }
  }
  return prefix;
}

std::optional<Die> DebugInfo::variable_at(StaticPlace place) {
  const auto [entry, is_new] = variables_.try_emplace(place.key());
  std::optional<Die>& found = entry->second;
  if (is_new) {
    files_->search(UnitSummary::variable_key(place.address), [&](const UnitIndex& unit) {
      found = unit.variable_at(place);
      return found.has_value();
    });
  }
  return found;
}

std::optional<Die> DebugInfo::definition_of(const Die& declared) {
  const auto [entry, is_new] = definitions_.try_emplace(declared.id());
  std::optional<Die>& found = entry->second;
  if (!is_new || declared.name().empty()) {
    return found;
  }
  const std::string prefix = prefix_of(declared);
  const bool is_unique = has_one_definition_rule(declared);
  files_->search(UnitSummary::record_key(declared.name()), [&](const UnitIndex& unit) {
    for (const Die& candidate : unit.records_named(declared.name())) {
      const auto scope = unit.scope_of(candidate);
      // One in a function or an anonymous namespace is that unit's own.
      if ((scope &&
           (scope->tag() == DW_TAG_subprogram || scope->past_signature().name().empty())) ||
          prefix_of(candidate) != prefix) {
        continue;
      }
      if (found && !have_same_members(*found, candidate)) {
        found.reset();
        return true;
      }
      found = found.value_or(candidate);
      if (is_unique) {
        return true;
      }
    }
    return false;
  });
  return found;
}

}  // namespace memprof::symbols
