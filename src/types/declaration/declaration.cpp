#include "memprof/types/declaration.h"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "declaration/member_order.h"
#include "declaration/placement.h"
#include "declaration/printing.h"
#include "spelling/source_names.h"

namespace memprof::types {
namespace {

constexpr std::uint64_t kLargestLine = 4096;

bool is_line_size(std::uint64_t size) { return std::has_single_bit(size) && size <= kLargestLine; }

bool is_flexible(const Type& record, const Member& member) {
  // In the other languages an array of one element is just that.
  return member.size == kEndless &&
         (record.language == Language::kC || record.language == Language::kCxx);
}

Declaration declaration_of(const Type& record, std::string_view new_name,
                           const Placement& placement) {
  Declaration declaration{.name = std::string(new_name.empty() ? bare_name(record) : new_name),
                          .text = declaration_text(record, new_name, placement),
                          .size = placement.size,
                          .alignment = placement.alignment,
                          .cautions = cautions_for(record, placement)};
  for (const Member& member : record.members) {
    std::optional<std::uint64_t>& offset = declaration.offsets.emplace_back();
    const auto placed = std::ranges::find(placement.members, &member, &PlacedMember::member);
    if (placed != placement.members.end()) {
      offset = placed->first_bit / 8;
    } else if (new_name.empty() && is_inherited(record, member)) {
      offset = member.offset;
    }
  }
  return declaration;
}

// Nothing if the record has an obstacle, or an index is not a member's.
std::optional<MemberGroups> groups_of(const Type& record, std::span<const std::size_t> indexes) {
  std::set<const Member*> chosen;
  for (const std::size_t index : indexes) {
    if (index >= record.members.size()) {
      return std::nullopt;
    }
    chosen.insert(&record.members[index]);
  }
  if (obstacle_to_rewriting(record)) {
    return std::nullopt;
  }
  std::vector<MemberRun> runs;
  for (const Member* const member : declared_members(record)) {
    if (is_inherited(record, *member)) {
      continue;
    }
    if (runs.empty() || member->bits == 0 || runs.back().back()->bits == 0) {
      runs.emplace_back();
    }
    runs.back().push_back(member);
  }
  MemberGroups groups;
  for (MemberRun& run : runs) {
    if (is_flexible(record, *run.front())) {
      groups.flexible.push_back(std::move(run));
    } else if (run.front()->source.is_header) {
      groups.header.push_back(std::move(run));
    } else if (std::ranges::any_of(run, [&](auto* member) { return chosen.contains(member); })) {
      groups.together.push_back(std::move(run));
    } else {
      groups.others.push_back(std::move(run));
    }
  }
  return groups;
}

bool gains_from_alignment(const Type& record, const Declaration& declaration,
                          std::span<const std::size_t> together, std::uint64_t line_size) {
  if (together.empty() || declaration.size % line_size != 0 || !can_align_types(record.language)) {
    return false;
  }
  std::uint64_t first = declaration.size;
  std::uint64_t last = 0;
  for (const std::size_t index : together) {
    const Member& member = record.members[index];
    const std::uint64_t offset = declaration.offsets[index].value_or(0);
    first = std::min(first, offset);
    last = std::max(last, member.size != kEndless ? offset + member.size - 1 : offset);
  }
  const auto lines_from = [&](std::uint64_t start) {
    return (start + last) / line_size - (start + first) / line_size;
  };
  for (std::uint64_t start = 0; start < line_size; start += declaration.alignment) {
    if (lines_from(start) > lines_from(0)) {
      return true;
    }
  }
  return false;
}

std::string cold_name_of(const Type& record) {
  const bool goes_by_alias = record.language == Language::kC && is_identifier(record.alias);
  std::string name(goes_by_alias ? record.alias : bare_name(record));
  const auto has_any = [&](char low, char high) {
    return std::ranges::any_of(name, [&](char letter) { return letter >= low && letter <= high; });
  };
  if (name.ends_with("_t")) {
    return name.insert(name.size() - 2, "_cold");
  }
  if (has_any('A', 'Z') && !has_any('a', 'z') && name.find('_') != std::string::npos) {
    return name + "_COLD";
  }
  return name + (has_any('A', 'Z') || record.language == Language::kGo ? "Cold" : "_cold");
}

}  // namespace

Arrangement arrangement_of(const Type& record) {
  Arrangement arrangement;
  for (std::size_t index = 0; index < record.members.size(); ++index) {
    arrangement.members.push_back({index});
  }
  return arrangement;
}

std::optional<Declaration> declare(const Type& record, const Arrangement& arrangement) {
  const bool is_new = !arrangement.name.empty();
  if (obstacle_to_rewriting(record) || !is_line_size(arrangement.line_size) ||
      (is_new && !is_identifier(arrangement.name))) {
    return std::nullopt;
  }
  std::vector<PlacedMember> members;
  std::set<std::size_t> listed;
  for (const auto& [index, starts_line] : arrangement.members) {
    if (index >= record.members.size() || !listed.insert(index).second) {
      return std::nullopt;
    }
    const Member& member = record.members[index];
    if (!is_inherited(record, member)) {
      members.push_back({&member, starts_line});
    } else if (is_new || starts_line) {
      return std::nullopt;
    }
  }
  // No index names an empty member. Each goes in front of the first that was declared after it.
  for (const Member& empty : record.empty_members) {
    if (!is_new && !empty.is_base) {
      const auto next = std::ranges::find_if(members, [&](const PlacedMember& placed) {
        return placed.member->source.position > empty.source.position;
      });
      members.insert(next, {&empty});
    }
  }
  const auto flexible = std::ranges::find_if(
      members, [&](const PlacedMember& placed) { return is_flexible(record, *placed.member); });
  if (members.end() - flexible > 1 || (flexible == members.begin() && is_new)) {
    return std::nullopt;
  }
  const auto placement =
      place(record, std::move(members), {is_new, arrangement.fills_lines, arrangement.line_size});
  return placement ? std::optional(declaration_of(record, arrangement.name, *placement))
                   : std::nullopt;
}

std::optional<Declaration> reordered(const Type& record, std::span<const std::size_t> together,
                                     std::uint64_t line_size) {
  const auto groups = groups_of(record, together);
  const auto placement =
      groups && is_line_size(line_size) ? best_placement(record, *groups, {}) : std::nullopt;
  if (!placement) {
    return std::nullopt;
  }
  Declaration declaration = declaration_of(record, "", *placement);
  declaration.gains_from_alignment = gains_from_alignment(record, declaration, together, line_size);
  return declaration;
}

std::optional<SplitDeclarations> split(const Type& record, std::span<const std::size_t> hot) {
  auto groups = groups_of(record, hot);
  if (!groups || hot.empty() || !groups->flexible.empty() ||
      std::ranges::all_of(groups->others, [](auto& run) { return run.front()->size == 0; })) {
    return std::nullopt;
  }
  const MemberGroups cold{.others = std::exchange(groups->others, {})};
  const auto hot_placement = best_placement(record, *groups, {});
  const auto cold_placement = best_placement(record, cold, {.is_new_struct = true});
  if (!hot_placement || !cold_placement) {
    return std::nullopt;
  }
  return SplitDeclarations{declaration_of(record, "", *hot_placement),
                           declaration_of(record, cold_name_of(record), *cold_placement)};
}

}  // namespace memprof::types
