#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/query/sort_key.h"
#include "memprof/views/annotate.h"

// What a screen is to show, and where each key leads from it.
namespace memprof::browser {

// As --where takes it.
struct Choice {
  const query::SortKey* key = nullptr;
  std::string value;
  bool was_typed = false;  // and not taken from a row

  bool operator==(const Choice&) const = default;
};

using Choices = std::vector<Choice>;

struct Scene {
  enum class Kind : std::uint8_t {
    kSummary,
    kTable,
    kCallers,
    kSource,
    kLayouts,
    kLayoutOfRow,  // the whole struct that has most of the cost of what was chosen
    kSharing,
    kAdvice,
  };

  Kind kind = Kind::kSummary;
  query::SortKeys keys;  // of a table
  Choices choices;       // a sample must have them all
  views::Listing listing = views::Listing::kSource;
  bool folds = true;

  bool operator==(const Scene&) const = default;

  bool has(std::string_view key) const;
  // "Functions", "By mem, cpu".
  std::string name() const;
  // These keep the choices.
  Scene as(Kind other) const { return {.kind = other, .choices = choices}; }
  Scene as_table(std::string_view sort_keys) const;
  Scene with(const Choices& more) const;
  Scene with_only_typed_choices() const;
};

// The screens that the digits open, from 1.
std::span<const Scene> tabs();

// Where Enter leads from a row: from object to field to function to line, or from function to line
// to object to field, and then to the instructions or the struct.
Scene scene_after_enter(const Scene& from, const Choices& row);

}  // namespace memprof::browser
