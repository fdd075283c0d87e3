#include "memprof/types/path.h"

#include <algorithm>
#include <optional>
#include <ranges>

namespace memprof::types {
namespace {

constexpr std::uint32_t kWidestBitFieldAccess = 8;
constexpr std::size_t kMostOverlappingMembers = 72;  // 64 one-bit fields, and their neighbours
constexpr std::size_t kMostUnionMembers = 256;
constexpr int kMostMembersSearched = 512;
constexpr std::size_t kMostChoicesNamed = 4;
constexpr int kDeepestPayload = 8;

bool covers(const Member& member, std::uint64_t offset) {
  return offset >= member.offset && offset < member.end();
}

// The members of a struct that start before `end`, less those too far back to reach it.
std::span<const Member> members_before(const Type& type, std::uint64_t end) {
  const auto after = std::ranges::lower_bound(type.members, end, {}, &Member::offset);
  const std::span<const Member> before(type.members.begin(), after);
  return before.last(std::min(before.size(), kMostOverlappingMembers));
}

// A member may lie in the padding of a base class, so the last to start wins.
const Member* member_at(const Type& type, std::uint64_t offset) {
  const auto before = members_before(type, offset + 1);
  const auto found = std::find_if(before.rbegin(), before.rend(),
                                  [&](const Member& member) { return covers(member, offset); });
  return found != before.rend() ? &*found : nullptr;
}

bool is_padding(const Type& type, std::uint64_t offset) {
  if (type.kind != TypeKind::kStruct || type.members.empty()) {
    return false;
  }
  const Member* const member = member_at(type, offset);
  return member == nullptr || is_padding(*member->type, offset - member->offset);
}

template <typename Visit>
void visit_union_choices(const Type& type, std::uint64_t offset, std::uint64_t end, Visit visit) {
  const auto members =
      std::span(type.members).first(std::min(type.members.size(), kMostUnionMembers));
  const auto has_data = [&](const Member& member) {
    return covers(member, offset) && !is_padding(*member.type, offset - member.offset);
  };
  const auto holds_all = [&](const Member& member) {
    return has_data(member) && end <= member.end();
  };
  const bool any_holds_all = std::ranges::any_of(members, holds_all);
  for (const Member& member : members) {
    if (any_holds_all && member.bits == 0 ? holds_all(member) : has_data(member)) {
      visit(member);
    }
  }
}

bool is_same_member(const Member& left, const Member& right) {
  return left.offset == right.offset && left.type->shape == right.type->shape &&
         left.bits == right.bits && left.first_bit == right.first_bit && left.name == right.name;
}

// Whether two members of a union are structs that both have one named member at `offset`.
bool have_in_common(const Member& left, const Member& right, std::uint64_t offset) {
  const auto inner = [&](const Member& member) {
    return member.type->kind == TypeKind::kStruct && member.offset == 0
               ? member_at(*member.type, offset)
               : nullptr;
  };
  const Member* const first = inner(left);
  const Member* const second = inner(right);
  return first != nullptr && second != nullptr && !first->name.empty() && first->bits == 0 &&
         is_same_member(*first, *second);
}

// Calls `visit` with each member that an access may be meant for.
template <typename Visit>
void visit_choices(const Type& type, std::uint64_t offset, std::uint32_t width, Visit visit) {
  const std::uint64_t end = offset + std::max(width, 1U);
  if (type.kind == TypeKind::kUnion) {
    visit_union_choices(type, offset, end, visit);
    return;
  }
  // A bit-field is read with whatever shares its word.
  auto touched = members_before(type, end);
  const auto untouched = std::find_if(touched.rbegin(), touched.rend(),
                                      [&](const Member& member) { return member.end() <= offset; });
  touched = touched.last(static_cast<std::size_t>(untouched - touched.rbegin()));
  if (width <= kWidestBitFieldAccess &&
      std::ranges::any_of(touched, [](const Member& member) { return member.bits != 0; })) {
    for (const Member& member : touched) {
      if (!member.is_base) {
        visit(member);
      }
    }
  } else if (const Member* const member = member_at(type, offset)) {
    visit(*member);
  }
}

bool same_place(TypeOffset left, TypeOffset right) {
  if (!left.type->is_record() && !right.type->is_record()) {
    return left.type->kind != TypeKind::kArray && left.type->size == right.type->size &&
           left.offset == right.offset;
  }
  return left.type->shape == right.type->shape &&
         (left.offset == right.offset ||
          Path(left, 0).folded_offset(0) == Path(right, 0).folded_offset(0));
}

bool search_for(TypeOffset outer, TypeOffset inner, int& budget) {
  const Type& type = *outer.type;
  if (--budget < 0) {
    return false;
  }
  if (type.kind == TypeKind::kArray) {
    return search_for({type.element, outer.offset % type.element->size}, inner, budget);
  }
  const auto is_in = [&](const Member& member) {
    return covers(member, outer.offset) &&
           search_for({member.type, outer.offset - member.offset}, inner, budget);
  };
  if (same_place(outer, inner) ||
      (outer.offset == inner.offset && repeats_header(type, *inner.type))) {
    return true;
  }
  if (type.kind == TypeKind::kUnion) {
    return std::ranges::any_of(
        std::span(type.members).first(std::min(type.members.size(), kMostUnionMembers)), is_in);
  }
  const Member* const member = member_at(type, outer.offset);
  return member != nullptr && is_in(*member);
}

std::size_t step_to_name(std::span<const Path::Step> steps) {
  std::optional<std::size_t> library;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Type& type = *steps[index].type;
    if (type.is_record() && !type.is_library) {
      return index;
    }
    if (type.is_record() && (!library || steps[index - 1].type->is_buffer)) {
      library = index;
    }
  }
  return library.value_or(steps.size() - 1);
}

std::string choices_text(const Path& path, const Path::Step& step) {
  const std::vector<const Member*> choices = path.choices(step);
  std::string text;
  for (std::size_t index = 0; index < std::min(choices.size(), kMostChoicesNamed); ++index) {
    text += (index == 0 ? "" : "|") + choice_name(*choices[index]);
  }
  return "{" + text + (choices.size() > kMostChoicesNamed ? "|...}" : "}");
}

const Type* buffered_type(const Type& type, int depth) {
  if (type.is_buffer || type.is_counted_block) {
    return type.members.back().type;
  }
  if (!type.is_library || type.is_opaque || depth == kDeepestPayload) {
    return nullptr;
  }
  // The buffer comes after the links and the counts, and at most a hash code follows it.
  for (const Member& member : type.members | std::views::reverse | std::views::take(2)) {
    if (const Type* const payload = buffered_type(*member.type, depth + 1)) {
      return payload;
    }
  }
  return nullptr;
}

}  // namespace

// NOLINTNEXTLINE(*-member-init): only the steps in use are written, since every sample makes one.
Path::Path(TypeOffset place, std::uint32_t width)
    : width_(width), key_(hash_with(place.type->identity, width)) {
  steps_[size_++] = {place.type, place.offset, nullptr, false};
  while (size_ < kMostSteps && descend(steps_[size_ - 1])) {
  }
  if (end_ != End::kSeveral || last().type->kind != TypeKind::kUnion) {
    key_ = hash_with(key_, last().offset);
  }
}

bool Path::descend(Step& step) {
  const Type& type = *step.type;
  if (type.kind == TypeKind::kArray) {
    steps_[size_++] = {type.element, step.offset % type.element->size, nullptr, false};
    return true;
  }
  if (!type.is_record()) {
    return false;
  }
  const Member* chosen = nullptr;
  unsigned count = 0;
  bool is_shared = type.kind == TypeKind::kUnion;
  visit_choices(type, step.offset, width_, [&](const Member& member) {
    if (++count == 1) {
      chosen = &member;
    } else {
      is_shared = is_shared && have_in_common(*chosen, member, step.offset);
    }
    key_ = hash_with(key_, static_cast<std::uint64_t>(&member - type.members.data()));
  });
  step.is_shared = count > 1 && is_shared;
  if (count != 1 && !step.is_shared) {
    end_ = count == 0 ? End::kHole : End::kSeveral;
    return false;
  }
  step.member = chosen;
  steps_[size_++] = {chosen->type, chosen->bits != 0 ? 0 : step.offset - chosen->offset, nullptr,
                     false};
  return true;
}

std::uint64_t Path::folded_offset(std::size_t step) const {
  const bool is_whole_union = end_ == End::kSeveral && last().type->kind == TypeKind::kUnion;
  std::uint64_t offset = is_whole_union ? 0 : last().offset;
  for (const Step& each : steps().subspan(step)) {
    offset += each.member != nullptr ? each.member->offset : 0;
  }
  return offset;
}

std::vector<const Member*> Path::choices(const Step& step) const {
  std::vector<const Member*> members;
  visit_choices(*step.type, step.offset, width_,
                [&](const Member& member) { members.push_back(&member); });
  return members;
}

bool Path::is_natural() const {
  if (end_ != End::kLeaf) {
    return end_ == End::kSeveral;
  }
  const Step& leaf = last();
  return leaf.offset == 0 || leaf.type->kind == TypeKind::kUndefined ||
         leaf.offset + width_ <= leaf.type->size;
}

bool repeats_header(const Type& type, const Type& header) {
  // One member in common may well be chance.
  return type.kind == TypeKind::kStruct && header.kind == TypeKind::kStruct &&
         header.members.size() > 1 && type.members.size() > header.members.size() &&
         std::ranges::equal(header.members, std::span(type.members).first(header.members.size()),
                            is_same_member);
}

bool contains(TypeOffset outer, TypeOffset inner) {
  while (inner.type->kind == TypeKind::kArray) {
    inner = {inner.type->element, inner.offset % inner.type->element->size};
  }
  int budget = kMostMembersSearched;
  return search_for(outer, inner, budget);
}

std::string choice_name(const Member& member) {
  return member.name.empty() && !member.type->members.empty()
             ? choice_name(member.type->members.front())
             : member.name;
}

FieldName name_of(const Path& path) {
  const auto steps = path.steps();
  const std::size_t first = step_to_name(steps);
  FieldName name{.type_step = first, .field_step = first, .owner = steps[first].type->name};
  if (path.end() == Path::End::kHole) {
    return name;
  }
  // Under a library's type there is nothing better to show than its insides.
  const bool hides_insides = !steps[first].type->is_library;
  const auto is_hidden = [&](const Type& owner, const std::string& member) {
    if (name.member.empty()) {
      return owner.is_wrapper && owner.size == steps[first].type->size;
    }
    return owner.is_wrapper ||
           (hides_insides && owner.is_library && (owner.is_opaque || member.starts_with('_')));
  };
  std::string indexes;
  const auto append = [&](const std::string& part) {
    name.member += name.member.empty() ? part : indexes + "." + part;
    indexes.clear();
  };
  for (std::size_t index = first; index + 1 < steps.size(); ++index) {
    const Member* const member = steps[index].member;
    if (member == nullptr) {
      indexes += "[]";
      name.field_step = index + 1;
    } else if (member->is_base && name.member.empty()) {
      name.owner = member->type->name;
    } else if (!member->name.empty() && !is_hidden(*steps[index].type, member->name)) {
      append(steps[index].is_shared ? choices_text(path, steps[index]) : member->name);
      name.field_step = index + 1;
    }
  }
  if (path.end() == Path::End::kSeveral &&
      !is_hidden(*path.last().type, choice_name(*path.choices(path.last()).front()))) {
    append(choices_text(path, path.last()));
    name.field_step = steps.size() - 1;
  }
  return name;
}

const Type& payload_of(const Type& type) {
  const Type* const payload = buffered_type(type, 0);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): types live in their store
  return payload != nullptr ? *payload : type;
}

}  // namespace memprof::types
