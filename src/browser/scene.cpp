#include "scene.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace memprof::browser {
namespace {

constexpr std::string_view kByFunction = "sym,dso";
constexpr std::string_view kByObject = "object";
constexpr std::string_view kByField = "field";

}  // namespace

bool Scene::has(std::string_view key) const {
  return std::ranges::any_of(choices, [&](const Choice& each) { return each.key->name == key; });
}

std::string Scene::name() const {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"Summary", "", "Callers", "Source", "Layouts", "Layout", "Sharing", "Advice"});
  if (kind != Kind::kTable) {
    return std::string(kNames.at(static_cast<std::size_t>(kind)));
  }
  std::vector<std::string_view> names;
  std::ranges::transform(keys, std::back_inserter(names), &query::SortKey::name);
  const std::string list = fmt::format("{}", fmt::join(names, ","));
  return list == kByFunction ? "Functions"
         : list == kByObject ? "Objects"
         : list == kByField  ? "Fields"
                             : "By " + list;
}

Scene Scene::as_table(std::string_view sort_keys) const {
  return {Kind::kTable, query::parse_sort_keys(sort_keys), choices};
}

Scene Scene::with(const Choices& more) const {
  Scene scene = *this;
  std::ranges::copy_if(more, std::back_inserter(scene.choices), [&](const Choice& choice) {
    return std::ranges::count(choices, choice) == 0;
  });
  return scene;
}

Scene Scene::with_only_typed_choices() const {
  Scene scene = *this;
  std::erase_if(scene.choices, [](const Choice& choice) { return !choice.was_typed; });
  return scene;
}

std::span<const Scene> tabs() {
  using enum Scene::Kind;
  static const Scene summary;
  static const std::array all{summary,
                              summary.as_table(kByFunction),
                              summary.as_table(kByObject),
                              summary.as_table(kByField),
                              summary.as(kLayouts),
                              summary.as(kSharing),
                              summary.as(kAdvice)};
  return all;
}

Scene scene_after_enter(const Scene& from, const Choices& row) {
  const Scene chosen = from.with(row);
  const bool has_object = chosen.has("object") || chosen.has("site");
  const bool has_line = chosen.has("own_line") || chosen.has("srcline") || chosen.has("insn");
  if (has_object && !chosen.has("field")) {
    return chosen.as_table(kByField);
  }
  if (!has_line) {
    return chosen.has("sym") ? chosen.as(Scene::Kind::kSource) : chosen.as_table(kByFunction);
  }
  if (!has_object) {
    return chosen.as_table(kByObject);
  }
  if (from.kind != Scene::Kind::kSource || from.listing != views::Listing::kSource) {
    return chosen.as(Scene::Kind::kLayoutOfRow);
  }
  Scene instructions = chosen;
  instructions.listing = views::Listing::kBoth;
  return instructions;
}

}  // namespace memprof::browser
