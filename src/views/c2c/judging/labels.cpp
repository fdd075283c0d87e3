#include "judging/labels.h"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "judging/neighbours.h"
#include "memprof/types/path.h"

namespace memprof::c2c {
namespace {

constexpr std::size_t kMostNamesInSentence = 3;

bool is_named(const access::Name& name) { return !name.is_hint && !name.text.empty(); }

std::string listed(std::vector<std::string> labels) {
  if (labels.size() > kMostNamesInSentence + 1) {
    const std::size_t more = labels.size() - kMostNamesInSentence;
    labels.resize(kMostNamesInSentence);
    labels.push_back(fmt::format("{} more", more));
  }
  return labels.size() == 1
             ? labels.front()
             : fmt::format("{} and {}", fmt::join(std::span(labels).first(labels.size() - 1), ", "),
                           labels.back());
}

}  // namespace

bool has_own_field(const Offset& offset) {
  return is_named(offset.field) && offset.place.type != nullptr &&
         std::ranges::any_of(types::Path(offset.place, offset.width).steps(),
                             [](const auto& step) { return is_own_struct(*step.type); });
}

const ByteUse& Labels::use_at(const Offset& offset) const {
  return *std::ranges::find(judgement_.uses, offset.offset, &ByteUse::offset);
}

const Offset& Labels::busiest_at(std::uint32_t place) const {
  const auto here = std::ranges::equal_range(line_.offsets, place, {}, &Offset::offset);
  return *std::ranges::max_element(here, {},
                                   [](const Offset& offset) { return offset.sums.samples; });
}

// A heap object's name says where it was allocated, which is too long for a sentence.
std::string Labels::name_of(const Offset& offset) const {
  // A std::atomic is known by its variable, and not by the member inside it.
  if (has_own_field(offset) || (is_named(offset.field) && !offset.is_variable())) {
    return offset.field.text;
  }
  if (!offset.is_variable() || !is_named(offset.object) || !offset.offset_in_object) {
    return fmt::format("the data at +{}", offset.offset);
  }
  const bool is_all_of_it =
      (offset.place.type != nullptr && offset.place.type->is_library) ||
      (offset.offset_in_object == 0 &&
       std::ranges::count(line_.offsets, offset.object.text,
                          [](const Offset& other) { return other.object.text; }) == 1);
  return is_all_of_it ? offset.object.text
                      : fmt::format("{}+{}", offset.object.text, *offset.offset_in_object);
}

std::vector<std::string> Labels::names(const Offsets& offsets) const {
  std::vector<std::string> names;
  for (const Offset* offset : offsets) {
    if (std::string name = name_of(*offset); std::ranges::find(names, name) == names.end()) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

std::string Labels::list(const Offsets& offsets) const { return listed(names(offsets)); }

std::pair<std::string, std::string> Labels::list_apart(const Offsets& first,
                                                       const Offsets& second) const {
  const std::vector<std::string> ones = names(first);
  if (std::ranges::find_first_of(ones, names(second)) == ones.end()) {
    return {list(first), list(second)};
  }
  const auto placed = [&](const Offsets& offsets) {
    std::vector<std::string> names;
    for (const Offset* offset : offsets) {
      names.push_back(fmt::format("{} at +{}", name_of(*offset), offset->offset));
    }
    return listed(std::move(names));
  };
  return {placed(first), placed(second)};
}

}  // namespace memprof::c2c
