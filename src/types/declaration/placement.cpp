#include "declaration/placement.h"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

namespace memprof::types {
namespace {

using symbols::Language;

// These two keep sums of bits far from overflow, and the search for an order short.
constexpr std::size_t kMostMembers = 1024;
constexpr std::uint64_t kLargestRecord = std::uint64_t{1} << 40;

// C++ puts a class's first members in the tail padding of its last base, unless that base is a
// POD. DWARF does not say whether it is: a default member initializer is enough to spoil it. So
// the members may start at either of two offsets.
struct Start {
  std::uint64_t early = 0;
  std::uint64_t late = 0;
};

std::uint64_t bytes_for(std::uint64_t bits) { return (bits + 7) / 8; }

std::uint64_t type_size(const Member& member) {
  const bool is_inferred = member.type->kind == TypeKind::kUndefined;
  return is_inferred ? member.size : member.type->size;
}

bool may_be_pod(const Type& type) {
  return std::ranges::all_of(declared_members(type), [&](const Member* member) {
    return !is_inherited(type, *member) && member->source.visibility == Visibility::kPublic;
  });
}

Start start_after(const Member& member) {
  if (!member.is_base || member.type->members.empty()) {
    const std::uint64_t end = member.offset + (member.bits != 0 ? member.size : type_size(member));
    return {end, end};
  }
  const Type& base = *member.type;
  Start start = start_after(base.members.back());
  for (const Member& empty : base.empty_members) {
    const std::uint64_t end = empty.is_base ? 0 : empty.offset + empty.type->size;
    start = {std::max(start.early, end), std::max(start.late, end)};
  }
  return {member.offset + start.early, member.offset + (may_be_pod(base) ? base.size : start.late)};
}

// Adds the shapes of `type` and of all that starts where it does.
void add_shapes_at_start(const Type& type, std::set<std::uint64_t>& shapes) {
  if (!shapes.insert(type.innermost().shape).second) {
    return;
  }
  for (const Member* const member : declared_members(type.innermost())) {
    if (member->offset == 0) {
      add_shapes_at_start(*member->type, shapes);
    }
  }
}

// Two objects of one type may not have one address, though they be empty.
bool collides_with_empty_base(const Type& record, const Member& first) {
  std::set<std::uint64_t> of_bases;
  std::set<std::uint64_t> of_member;
  for (const Member& empty : record.empty_members) {
    if (empty.is_base) {
      add_shapes_at_start(*empty.type, of_bases);
    }
  }
  add_shapes_at_start(*first.type, of_member);
  return std::ranges::any_of(of_bases, [&](auto shape) { return of_member.contains(shape); });
}

// The bit from which a member that starts a line is placed.
std::uint64_t start_line(Language language, std::uint64_t cursor, std::uint64_t line_size,
                         PlacedMember& placed, Placement& whole) {
  const std::uint64_t end = bytes_for(cursor);
  if (!can_align_types(language)) {
    placed.padding = end != 0 ? line_size : 0;
    return (end + placed.padding) * 8;
  }
  const Member& member = *placed.member;
  if (language != Language::kRust && member.bits == 0 && !member.name.empty()) {
    placed.stated_alignment = std::max(line_size, member.alignment);
  } else {
    placed.padding = align_up(end, line_size) - end;
    whole.states_alignment = true;
  }
  whole.alignment = std::max(whole.alignment, line_size);
  return align_up(end, line_size) * 8;
}

Placement place_from(std::uint64_t start, const Type& record, std::vector<PlacedMember> members,
                     const PlacementRules& rules) {
  Placement whole{.members = std::move(members)};
  if (!rules.is_new_struct) {
    whole.states_alignment = record.source.states_alignment;
    whole.alignment = whole.states_alignment ? record.alignment : 1;
    for (const Member* const member : declared_members(record)) {
      if (is_inherited(record, *member)) {
        whole.alignment = std::max(whole.alignment, member->alignment);
      }
    }
    if (start == 0 && !whole.members.empty() &&
        collides_with_empty_base(record, *whole.members.front().member)) {
      start = 1;
    }
  }
  std::uint64_t cursor = start * 8;
  std::uint64_t end = cursor;
  for (PlacedMember& placed : whole.members) {
    const Member& member = *placed.member;
    if (member.source.states_alignment) {
      placed.stated_alignment = std::max(placed.stated_alignment, member.alignment);
    }
    if (placed.starts_line) {
      cursor = start_line(record.language, cursor, rules.line_size, placed, whole);
    }
    if (placed.stated_alignment != 0) {
      cursor = align_up(cursor, placed.stated_alignment * 8);
    }
    const BitRange bits = bits_after(cursor, member);
    placed.first_bit = bits.start;
    cursor = record.kind == TypeKind::kUnion ? 0 : bits.end;
    end = std::max(end, bits.end);
    whole.alignment = std::max({whole.alignment, member.alignment, placed.stated_alignment});
  }
  end = bytes_for(end);
  if (rules.fills_lines && can_align_types(record.language)) {
    whole.alignment = std::max(whole.alignment, rules.line_size);
    whole.states_alignment = true;
  } else if (rules.fills_lines) {
    whole.tail_padding = align_up(end, rules.line_size) - end;
  }
  // Go keeps a pointer to an empty last field from pointing past the struct.
  const bool ends_empty = !whole.members.empty() && whole.tail_padding == 0 &&
                          type_size(*whole.members.back().member) == 0;
  if ((record.language == Language::kGo && ends_empty && end != 0) ||
      (record.language == Language::kCxx && end == 0)) {
    ++end;
  }
  whole.size = align_up(end + whole.tail_padding, whole.alignment);
  return whole;
}

bool gives_own_layout(const Type& record, std::uint64_t start) {
  std::vector<PlacedMember> members;
  for (const Member* const member : declared_members(record)) {
    if (!is_inherited(record, *member)) {
      members.push_back({member});
    }
  }
  const Placement whole = place_from(start, record, std::move(members), {});
  return whole.size == record.size &&
         std::ranges::all_of(whole.members, [](const PlacedMember& placed) {
           return placed.first_bit == placed.member->offset * 8 + placed.member->first_bit;
         });
}

// Less what the record's own layout rules out.
std::optional<Start> start_of(const Type& record) {
  Start start;
  for (const Member& member : record.members) {
    if (is_inherited(record, member)) {
      start = start_after(member);
    }
  }
  // rustc orders the fields as it likes, and states every alignment.
  if (record.language == Language::kRust) {
    return start;
  }
  const bool may_be_early = gives_own_layout(record, start.early);
  const bool may_be_late = gives_own_layout(record, start.late);
  if (!may_be_early && !may_be_late) {
    return std::nullopt;
  }
  return Start{may_be_early ? start.early : start.late, may_be_late ? start.late : start.early};
}

}  // namespace

bool can_align_types(Language language) {
  return language != Language::kGo && language != Language::kFortran;
}

bool is_inherited(const Type& record, const Member& member) {
  return member.is_base || (record.language == Language::kCxx && member.name == "_vptr") ||
         (record.language == Language::kFortran && member.source.is_header);
}

std::vector<const Member*> declared_members(const Type& record) {
  std::vector<const Member*> all;
  for (const auto* const members : {&record.members, &record.empty_members}) {
    for (const Member& member : *members) {
      all.push_back(&member);
    }
  }
  std::ranges::stable_sort(all, {}, [](const Member* member) { return member->source.position; });
  return all;
}

BitRange bits_after(std::uint64_t cursor, const Member& member) {
  const std::uint64_t unit = member.alignment * 8;
  const std::uint64_t width = type_size(member) * 8;
  // A bit-field follows at once, if it then still lies within one aligned object of its type.
  const bool follows_at_once = member.bits != 0 && cursor % unit + member.bits <= width;
  const std::uint64_t start = follows_at_once ? cursor : align_up(cursor, unit);
  return {start, start + (member.bits != 0 ? member.bits : width)};
}

bool follows_abi(const Type& record) {
  const std::vector<const Member*> members = declared_members(record);
  const auto is_usual = [&](const Member* member) {
    // An array of no elements in the middle marks a place, which must not move.
    const bool is_marker = member->type->kind == TypeKind::kArray && member->size == 0 &&
                           (record.language == Language::kC || record.language == Language::kCxx);
    const bool is_displaced_base =
        member->is_base && member->type->members.empty() && member->offset != 0;
    return std::has_single_bit(member->alignment) && !is_marker && !is_displaced_base &&
           (member->bits == 0 || !member->source.states_alignment);
  };
  return record.source.is_complete && !record.is_packed && !record.has_virtual_base &&
         std::has_single_bit(record.alignment) && record.size <= kLargestRecord &&
         members.size() <= kMostMembers && std::ranges::all_of(members, is_usual) &&
         start_of(record);
}

std::uint64_t inherited_size(const Type& record) { return start_of(record).value_or(Start()).late; }

std::optional<Placement> place(const Type& record, std::vector<PlacedMember> members,
                               const PlacementRules& rules) {
  const Start start = rules.is_new_struct ? Start() : start_of(record).value_or(Start());
  Placement late = place_from(start.late, record, members, rules);
  if (start.early == start.late || members.empty() ||
      place_from(start.early, record, members, rules).members.front().first_bit ==
          late.members.front().first_bit) {
    return late;
  }
  // An alignment on the first member gives it the same offset from either start.
  PlacedMember& first = members.front();
  first.stated_alignment =
      std::max(first.member->alignment, std::bit_ceil(start.late - start.early + 1));
  if (first.member->bits != 0 || first.member->name.empty() ||
      align_up(start.early, first.stated_alignment) != start.late) {
    return std::nullopt;
  }
  return place_from(start.late, record, std::move(members), rules);
}

}  // namespace memprof::types
