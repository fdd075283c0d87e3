#include "memprof/symbols/unit_index.h"

#include <algorithm>
#include <filesystem>

#include "entry_walker.h"

namespace memprof::symbols {
namespace {

constexpr int kDeepestEntry = 512;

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

template <typename Map>
std::optional<Die> find_in(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found != map.end() ? std::optional<Die>(found->second) : std::nullopt;
}

}  // namespace

UnitIndex::UnitIndex(const Die& top, EntryWalker& walker) : top_(top) {
  std::optional<std::uint32_t> scope;  // the innermost that is open
  while (walker.next()) {
    const Die die(Dwarf_Die{.addr = const_cast<std::byte*>(walker.entry()), .cu = top.raw()->cu});
    for (; scope && scopes_[*scope].depth >= walker.depth(); scope = scopes_[*scope].parent) {
      scopes_[*scope].end = die.offset();
    }
    add_entry(die, walker, scope);
    const int tag = walker.tag();
    const bool is_code = tag == DW_TAG_inlined_subroutine ||
                         (tag == DW_TAG_subprogram && !walker.has(DW_AT_declaration));
    if ((is_code || is_record_tag(tag) || tag == DW_TAG_namespace) &&
        walker.depth() <= kDeepestEntry) {
      scopes_.push_back({die, UINT64_MAX, scope, walker.depth()});
      scope = static_cast<std::uint32_t>(scopes_.size() - 1);
      if (is_code && (walker.has(DW_AT_low_pc) || walker.has(DW_AT_ranges))) {
        scopes_with_code_.push_back(*scope);
      }
    }
    size_ =
        static_cast<std::uint64_t>(walker.entry_end() - static_cast<const std::byte*>(top.id()));
  }
}

void UnitIndex::add_entry(const Die& die, const EntryWalker& entry,
                          std::optional<std::uint32_t> scope) {
  if (entry.tag() == DW_TAG_variable) {
    const auto location = entry.attribute(DW_AT_location);
    if (location ? location->form == DW_FORM_block
                 : entry.has(DW_AT_declaration) && entry.has(DW_AT_external) &&
                       (!scope || entry.has(DW_AT_linkage_name))) {
      variable_entries_.push_back(die);
    }
  } else if (entry.tag() == DW_TAG_typedef && (!scope || !scopes_[*scope].die.is_record())) {
    if (const auto target = die.reference(DW_AT_type); target && target->is_record()) {
      aliases_.try_emplace(target->id(), die.name());
    }
  } else if (entry.defines_record()) {
    records_[die.name()].push_back(die);
  }
}

const UnitIndex::CodeIndex& UnitIndex::code() const {
  if (code_) {
    return *code_;
  }
  CodeIndex& code = code_.emplace();
  std::vector<AddressRange> ranges;  // an inner scope's come after those of the scope around it
  for (const std::uint32_t scope : scopes_with_code_) {
    const Die& die = scopes_[scope].die;
    for (const AddressRange& range : die.stated_ranges(kMostIndexedRanges - ranges.size())) {
      ranges.push_back(range);
      code.scope_of_range.push_back(scope);
      if (range.start == 0) {
        code.dropped_end = std::max(code.dropped_end, range.end);
      } else if (die.tag() == DW_TAG_subprogram && range.start < range.end) {
        if (const auto [entry, is_new] = code.function_by_start.try_emplace(range.start, die);
            is_new) {
          code.function_ranges.push_back(range);
        } else {
          entry->second.reset();
        }
      }
    }
  }
  code.scopes = RangeIndex(ranges);
  code.functions = RangeIndex(code.function_ranges);
  return code;
}

const UnitIndex::VariableIndex& UnitIndex::variables() const {
  if (!variables_) {
    variables_.emplace();
    for (const Die& die : variable_entries_) {
      if (const auto place = die.static_place()) {
        variables_->by_place.try_emplace(place->key(), die);
      } else if (!die.has(DW_AT_location)) {
        variables_->declared.try_emplace(die.linkage_name(), die);
      }
    }
  }
  return *variables_;
}

std::optional<Die> UnitIndex::function_at(std::uint64_t address) const {
  const auto range = code().functions.find(address);
  return range ? code().function_by_start.at(code().function_ranges[*range].start) : std::nullopt;
}

std::vector<Die> UnitIndex::inline_chain_at(std::uint64_t address) const {
  std::vector<Die> chain;
  const std::optional<std::uint32_t> range = code().scopes.find(address);
  for (auto scope = range ? std::optional(code().scope_of_range[*range]) : std::nullopt;
       scope && (chain.empty() || chain.back().tag() == DW_TAG_inlined_subroutine);
       scope = scopes_[*scope].parent) {
    chain.push_back(scopes_[*scope].die);
  }
  return chain;
}

std::vector<SourceFrame> UnitIndex::frames_at(std::uint64_t address) const {
  Dwarf_Line* row = dwarf_getsrc_die(top_.raw(), address);
  int line = 0;
  if (address < code().dropped_end || dwarf_lineno(row, &line) != 0) {
    return {};
  }
  std::vector<SourceFrame> frames{{
      .file = source_path(top_, dwarf_linesrc(row, nullptr, nullptr)),
      .line = static_cast<std::uint32_t>(line),
  }};
  for (const Die& scope : inline_chain_at(address)) {
    frames.back().function = scope.linkage_name();
    if (scope.tag() == DW_TAG_inlined_subroutine) {
      frames.push_back(call_site(top_, scope));
    }
  }
  return frames;
}

std::optional<Die> UnitIndex::scope_of(const Die& die) const {
  const auto after = std::ranges::lower_bound(
      scopes_, die.offset(), {}, [](const ScopeEntry& scope) { return scope.die.offset(); });
  if (after == scopes_.begin()) {
    return std::nullopt;
  }
  std::optional scope = static_cast<std::uint32_t>(after - scopes_.begin() - 1);
  while (scope && (scopes_[*scope].end <= die.offset() ||
                   scopes_[*scope].die.tag() == DW_TAG_inlined_subroutine)) {
    scope = scopes_[*scope].parent;
  }
  return scope ? std::optional(scopes_[*scope].die) : std::nullopt;
}

std::string_view UnitIndex::alias_of(const Die& record) const {
  const auto found = aliases_.find(record.id());
  return found != aliases_.end() ? found->second : "";
}

std::optional<Die> UnitIndex::declaration_of(std::string_view symbol) const {
  return find_in(variables().declared, symbol);
}

std::optional<Die> UnitIndex::variable_at(StaticPlace place) const {
  return find_in(variables().by_place, place.key());
}

std::span<const Die> UnitIndex::records_named(std::string_view name) const {
  const auto found = records_.find(name);
  return found != records_.end() ? std::span(found->second) : std::span<const Die>();
}

}  // namespace memprof::symbols
