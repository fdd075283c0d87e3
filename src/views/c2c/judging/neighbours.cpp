#include "judging/neighbours.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "memprof/types/declaration.h"
#include "memprof/types/path.h"

namespace memprof::c2c {
namespace {

using types::Type;
using types::TypeKind;

// One of the types that an offset is inside of.
struct Enclosure {
  const Type* type = nullptr;
  const types::Member* member = nullptr;  // that leads further in
  // From the line's start. It is not known outside an array whose index the code keeps to itself.
  std::optional<std::int64_t> start;
};

// Outermost first.
std::vector<Enclosure> enclosures_of(const Offset& offset) {
  if (offset.place.type == nullptr) {
    return {};
  }
  const types::Path path(offset.place, offset.width);
  std::vector<Enclosure> enclosures;
  for (const types::Path::Step& step : path.steps()) {
    enclosures.push_back(
        {step.type, step.member, offset.offset - static_cast<std::int64_t>(step.offset)});
    if (offset.is_indexed && step.type->kind == TypeKind::kArray) {
      std::ranges::for_each(enclosures, [](Enclosure& outer) { outer.start.reset(); });
    }
  }
  return enclosures;
}

std::optional<Enclosure> enclosure_of(const Offset& offset, const Type& type) {
  for (const Enclosure& enclosure : enclosures_of(offset)) {
    if (enclosure.type->shape == type.shape) {
      return enclosure;
    }
  }
  return std::nullopt;
}

const Type* first_own_struct(std::span<const Enclosure> enclosures) {
  const auto own =
      std::ranges::find_if(enclosures, [](const Enclosure& in) { return is_own_struct(*in.type); });
  return own != enclosures.end() ? own->type : nullptr;
}

std::optional<std::int64_t> object_start(const Offset& offset) {
  if (!offset.offset_in_object) {
    return std::nullopt;
  }
  return offset.offset - static_cast<std::int64_t>(*offset.offset_in_object);
}

bool is_heap(const Offset& offset) { return offset.object_kind == access::ObjectKind::kHeap; }

// `outer` are the enclosures down to the array.
std::string array_name(const Offset& offset, std::span<const Enclosure> outer) {
  std::string name = offset.is_variable() && !offset.object.is_hint ? offset.object.text : "";
  for (const Enclosure& in : outer) {
    if (is_own_struct(*in.type) && in.member != nullptr && !in.member->name.empty()) {
      name = in.type->name + "::" + in.member->name;
    }
  }
  return name;
}

Adjacency of_separate_objects(const Offset& left, const Offset& right) {
  using enum Adjacency::Kind;
  if (!is_heap(left) || !is_heap(right)) {
    return {.kind = left.is_variable() && right.is_variable() ? kVariables : kUnknown};
  }
  const Type* const own = first_own_struct(enclosures_of(left));
  const Type* const other = first_own_struct(enclosures_of(right));
  const bool are_alike = own != nullptr && other != nullptr && own->shape == other->shape;
  return {.kind = kObjects, .type = are_alike ? own : nullptr};
}

// Two objects of one type, that nothing known encloses.
Adjacency of_outermost(const Offset& left, const Offset& right, const Type& type) {
  using enum Adjacency::Kind;
  if (is_heap(left) || left.is_variable()) {
    return {.kind = kElements, .type = &type, .array = array_name(left, {})};
  }
  if (is_own_struct(type)) {
    return {.kind = kObjects, .type = &type};
  }
  // Two numbers could be anything, unless one line of code reaches both.
  const bool has_same_code =
      !left.code.empty() && !right.code.empty() && !left.code.front().source_line.text.empty() &&
      left.code.front().source_line.text == right.code.front().source_line.text;
  return has_same_code ? Adjacency{.kind = kElements, .type = &type} : Adjacency();
}

// Follows the two from the outermost type that both are in, to where they part.
Adjacency adjacency_of(const Offset& left, const Offset& right) {
  using enum Adjacency::Kind;
  if (object_start(left) && object_start(right) && object_start(left) != object_start(right)) {
    return of_separate_objects(left, right);
  }
  const std::vector<Enclosure> ones = enclosures_of(left);
  const std::vector<Enclosure> others = enclosures_of(right);
  const auto are_alike = [](const Enclosure& one, const Enclosure& other) {
    return one.type->shape == other.type->shape;
  };
  auto one = std::ranges::find_first_of(ones, others, are_alike);
  if (one == ones.end()) {
    return {};
  }
  auto other = std::ranges::find_if(others, [&](const auto& in) { return are_alike(*one, in); });
  const auto are_two = [&] { return one->start && other->start && one->start != other->start; };
  if (are_two()) {
    const bool is_outermost = one == ones.begin() && other == others.begin();
    return is_outermost ? of_outermost(left, right, *one->type) : Adjacency();
  }
  while (one + 1 != ones.end() && other + 1 != others.end() &&
         one->type->kind != TypeKind::kUnion) {
    const Enclosure& outer = *one++;
    const Enclosure& other_outer = *other++;
    if (outer.type->kind == TypeKind::kArray) {
      if (are_two()) {
        return {
            .kind = kElements, .type = one->type, .array = array_name(left, {ones.begin(), one})};
      }
    } else if (outer.member->offset != other_outer.member->offset) {
      if (is_own_struct(*outer.type)) {
        return {.kind = kFields, .type = outer.type};
      }
      const Type* const payload = first_own_struct({other, others.end()});
      return {.kind = kLibraryParts,
              .type = outer.type,
              .payload = payload != nullptr ? payload : first_own_struct({one, ones.end()})};
    }
  }
  return {};
}

// A party with several elements here would not be helped by padding each, or not cheaply.
Adjacency::Kind kind_in_array(std::span<const Neighbour> neighbours, const Type& element) {
  using enum Adjacency::Kind;
  std::map<std::int64_t, std::size_t> writers;  // parties, by the element's start
  for (const Neighbour& neighbour : neighbours) {
    const auto in = enclosure_of(*neighbour.offset, element);
    if (in && in->start && neighbour.offset->role == OffsetRole::kPrivate) {
      writers.try_emplace(*in->start, neighbour.party);
    }
  }
  std::vector<std::size_t> runs;
  for (const auto& [start, party] : writers) {
    if (runs.empty() || runs.back() != party) {
      runs.push_back(party);
    }
  }
  const std::size_t parties = std::set(runs.begin(), runs.end()).size();
  if (parties == writers.size()) {
    return kElements;
  }
  return runs.size() > parties ? kInterleaved : kRuns;
}

// Members keep their order, since initialisers may rely on it. One starts a line wherever the party
// changes. So does the first on each side that is now on another line and would join this one's.
std::set<std::size_t> find_line_starts(std::span<const Neighbour> neighbours, const Type& record,
                                       std::uint32_t line_size) {
  std::map<std::int64_t, std::map<std::size_t, std::size_t>> parties;  // by object, then member
  for (const Neighbour& neighbour : neighbours) {
    if (const auto in = enclosure_of(*neighbour.offset, record); in && in->member != nullptr) {
      const auto member = static_cast<std::size_t>(in->member - in->type->members.data());
      parties[in->start.value_or(0)].try_emplace(member, neighbour.party);
    }
  }
  std::set<std::size_t> starts;
  for (const auto& [object, members] : parties) {
    std::optional<std::size_t> last_start;
    for (auto at = members.begin(); std::next(at) != members.end(); ++at) {
      if (at->second != std::next(at)->second) {
        last_start = std::next(at)->first;
        starts.insert(*last_start);
      }
    }
    if (!last_start) {
      continue;
    }
    const auto start_of = [&](std::size_t member) {
      return object + static_cast<std::int64_t>(record.members[member].offset);
    };
    const std::size_t first = members.begin()->first;
    if (first != 0 && start_of(0) < 0 && object % line_size != 0) {
      starts.insert(first);
    }
    std::size_t next = members.rbegin()->first + 1;
    while (next < record.members.size() && start_of(next) < line_size) {
      ++next;
    }
    if (next < record.members.size() && (start_of(next) - start_of(*last_start)) % line_size != 0) {
      starts.insert(next);
    }
  }
  return starts;
}

}  // namespace

bool is_own_struct(const Type& type) {
  return type.kind == TypeKind::kStruct && !types::is_from_library(type);
}

Adjacency find_adjacency(std::span<const Neighbour> neighbours, std::uint32_t line_size) {
  // The nearest of each other party says enough, and a line may have hundreds of offsets.
  Adjacency found;
  std::map<std::size_t, const Offset*> latest;  // by party
  std::set<std::optional<std::int64_t>> objects;
  for (const Neighbour& neighbour : neighbours) {
    const Offset& offset = *neighbour.offset;
    for (const auto& [party, before] : latest) {
      if (party != neighbour.party) {
        Adjacency adjacency = adjacency_of(*before, offset);
        if (adjacency.kind > found.kind) {
          found = std::move(adjacency);
        }
      }
    }
    latest[neighbour.party] = &offset;
    objects.insert(is_heap(offset) ? object_start(offset) : std::nullopt);
  }
  found.objects = objects.size() - objects.count(std::nullopt);
  if (found.kind == Adjacency::Kind::kElements) {
    found.kind = kind_in_array(neighbours, *found.type);
  } else if (found.kind == Adjacency::Kind::kFields) {
    found.line_starts = find_line_starts(neighbours, *found.type, line_size);
  }
  return found;
}

std::optional<std::uint64_t> element_index(const Offset& offset, const Type& element) {
  if (offset.place.type == nullptr || offset.is_indexed || element.size == 0) {
    return std::nullopt;
  }
  const types::Path path(offset.place, offset.width);
  for (const types::Path::Step& step : path.steps()) {
    if (step.type->element != nullptr && step.type->element->shape == element.shape) {
      return step.offset / element.size;
    }
  }
  if (offset.place.type->shape != element.shape || !is_heap(offset) ||
      offset.offset_in_object < offset.place.offset) {
    return std::nullopt;
  }
  return (offset.offset_in_object.value_or(0) - offset.place.offset) / element.size;
}

}  // namespace memprof::c2c
