#include "memprof/types/field_name.h"

#include <algorithm>
#include <optional>
#include <ranges>

namespace memprof::types {
namespace {

constexpr std::size_t kMostChoicesNamed = 4;
constexpr int kDeepestPayload = 8;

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

std::string choices_text(const Path& path) {
  const std::vector<const Member*> choices = path.choices();
  std::string text;
  for (std::size_t index = 0; index < std::min(choices.size(), kMostChoicesNamed); ++index) {
    text += (index == 0 ? "" : "|") + choice_name(*choices[index]);
  }
  return "{" + text + (choices.size() > kMostChoicesNamed ? "|...}" : "}");
}

const Type* buffered_type(const Type& type, int depth) {
  if (type.is_buffer) {
    return type.members.front().type;
  }
  if (!type.is_library || depth == kDeepestPayload) {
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
    return hides_insides && owner.is_library && !name.member.empty() && member.starts_with('_');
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
      append(member->name);
      name.field_step = index + 1;
    }
  }
  if (path.end() == Path::End::kSeveral &&
      !is_hidden(*path.last().type, choice_name(*path.choices().front()))) {
    append(choices_text(path));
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
