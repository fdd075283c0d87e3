#include "memprof/symbols/debug_info.h"

#include <algorithm>

#include "dwarf_file.h"
#include "memprof/symbols/language.h"

namespace memprof::symbols {
namespace {

// A few seconds' worth.
constexpr std::uint64_t kMostBytesSearched = 256 << 20;
constexpr int kDeepestScope = 32;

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
  std::set<DebugFault> faults;
  std::optional<DwarfFile> supplement;  // outlives `main`, which refers to it
  std::optional<DwarfFile> main;
  std::vector<DwarfUnit*> units;  // those of `main` first
  std::unordered_map<const Dwarf_CU*, DwarfUnit*> by_handle;
  std::unordered_map<const Dwarf_CU*, const UnitIndex*> split_by_handle;
  std::vector<DwarfUnit*> unit_of_range;
  RangeIndex ranges;

  DwarfUnit* unit_at(std::uint64_t address) const {
    const std::optional<std::uint32_t> range = ranges.find(address);
    return range ? unit_of_range[*range] : nullptr;
  }

  std::span<const UnitIndex> indexes_of(DwarfUnit& unit) {
    const bool is_new_split = unit.skeleton && unit.indexes.empty();
    const std::span<const UnitIndex> indexes = unit.file.index(unit);
    for (const UnitIndex& index : indexes.first(is_new_split ? indexes.size() : 0)) {
      split_by_handle.emplace(index.top().raw()->cu, &index);
    }
    return indexes;
  }

  const UnitIndex* index_of(DwarfUnit* unit) {
    const auto indexes = unit != nullptr ? indexes_of(*unit) : std::span<const UnitIndex>();
    return indexes.empty() ? nullptr : &indexes.front();
  }

  // Calls `visit` with each unit that may define `key`, until it returns true.
  template <typename Visit>
  void search(std::uint32_t key, Visit visit) {
    std::uint64_t searched = 0;
    for (DwarfUnit* const unit : units) {
      if (!unit->file.may_define(*unit, key)) {
        continue;
      }
      for (const UnitIndex& index : indexes_of(*unit)) {
        searched += index.size();
        if (visit(index) || searched > kMostBytesSearched) {
          return;
        }
      }
    }
  }
};

DebugInfo::DebugInfo(const BinaryFiles& files) : files_(std::make_unique<Files>()) {
  const ElfFile& holder = dwarf_holder(files);
  if (!has_debug_info(holder)) {
    return;
  }
  if (files.supplement_fault) {
    files_->faults.insert(*files.supplement_fault);
  }
  if (holder.section(".gnu_debugaltlink") != nullptr && !files.supplement) {
    return;
  }
  DwarfFile* const supplement =
      files.supplement ? &files_->supplement.emplace(*files.supplement, files.split, files_->faults)
                       : nullptr;
  const auto add = [&](DwarfUnit& unit) {
    files_->units.push_back(&unit);
    files_->by_handle.emplace(unit.top.raw()->cu, &unit);
  };
  // The units' own ranges are the index, because clang writes no .debug_aranges.
  std::vector<AddressRange> ranges;
  std::size_t ranges_left = kMostIndexedRanges;
  for (DwarfUnit& unit :
       files_->main.emplace(holder, files.split, files_->faults, supplement).units()) {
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

const std::set<DebugFault>& DebugInfo::faults() const { return files_->faults; }

const UnitIndex* DebugInfo::unit_at(std::uint64_t address) {
  return files_->index_of(files_->unit_at(address));
}

const UnitIndex* DebugInfo::unit_of(const Die& die) {
  if (const auto found = files_->by_handle.find(die.raw()->cu); found != files_->by_handle.end()) {
    return files_->index_of(found->second);
  }
  const auto split = files_->split_by_handle.find(die.raw()->cu);
  return split != files_->split_by_handle.end() ? split->second : nullptr;
}

std::vector<SourceFrame> DebugInfo::frames_at(std::uint64_t address) {
  DwarfUnit* const unit = files_->unit_at(address);
  const UnitIndex* const index = files_->index_of(unit);
  if (index == nullptr) {
    return {};
  }
  unit->file.check_lines(*unit);
  return index->frames_at(address);
}

// A split unit comes with its lists.
void DebugInfo::load_location_lists(const Die& function) {
  const auto found = files_->by_handle.find(function.raw()->cu);
  if (found != files_->by_handle.end()) {
    found->second->file.load_location_lists(*found->second);
  }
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
  // In C++ a name means one type throughout the program. In C each unit may have its own.
  const bool is_unique = language_of(declared) == Language::kCxx;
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
