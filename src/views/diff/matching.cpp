#include "matching.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace memprof::diff {
namespace {

// A row below this share of its recording may be missing from the other by chance alone.
constexpr std::uint64_t kLeastPercentToPair = 1;

const RowCost& or_nothing(const RowCost* cost) {
  static const RowCost nothing;
  return cost != nullptr ? *cost : nothing;
}

std::vector<std::string> texts_of(const RowCost& cost) {
  std::vector<std::string> texts;
  std::ranges::transform(cost.name, std::back_inserter(texts), cell_text);
  return texts;
}

// "64 KiB allocated at a2.c:40" is "# allocated at a2.c:#".
std::string without_numbers(std::string_view name) {
  constexpr auto kUnits = std::to_array<std::string_view>({" B ", " KiB ", " MiB ", " GiB "});
  const auto is_in_word = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '_';
  };
  // "stack of thread 2" is not thread 3's after an edit.
  if (name.find(':') == std::string_view::npos &&
      name.find(" allocated ") == std::string_view::npos) {
    return std::string(name);
  }
  std::string loose;
  while (!name.empty()) {
    if (std::isdigit(static_cast<unsigned char>(name[0])) == 0 ||
        (!loose.empty() && is_in_word(static_cast<unsigned char>(loose.back())))) {
      loose += name[0];
      name.remove_prefix(1);
      continue;
    }
    loose += '#';
    name.remove_prefix(std::min(name.find_first_not_of("0123456789."), name.size()));
    for (const std::string_view unit : kUnits) {
      name.remove_prefix(name.starts_with(unit) ? unit.size() - 1 : 0);
    }
  }
  return loose;
}

// The numbers of other keys stay: an object on another node or CPU is not one that was renamed.
std::vector<std::string> loose_name(const RowCost& cost, const std::vector<bool>& names_object) {
  std::vector<std::string> texts = texts_of(cost);
  for (std::size_t cell = 0; cell < texts.size(); ++cell) {
    if (names_object[cell]) {
      texts[cell] = without_numbers(texts[cell]);
    }
  }
  return texts;
}

void pair_edited_objects(std::vector<Match>& matches, const std::vector<bool>& names_object) {
  SampledSum old_total;
  SampledSum new_total;
  for (const Match& match : matches) {
    old_total.add(match.old_cost().estimate);
    new_total.add(match.new_cost().estimate);
  }
  std::map<std::vector<std::string>, std::array<std::vector<Match*>, 2>> gone_and_new;
  for (Match& match : matches) {
    const bool is_new = match.before == nullptr;
    const std::uint64_t least = (is_new ? new_total : old_total).sum / 100 * kLeastPercentToPair;
    if ((is_new || match.after == nullptr) && match.either().estimate.sum >= least) {
      gone_and_new[loose_name(match.either(), names_object)][is_new ? 1 : 0].push_back(&match);
    }
  }
  for (const auto& [name, sides] : gone_and_new) {
    if (sides[0].size() == 1 && sides[1].size() == 1) {
      sides[1].front()->before = std::exchange(sides[0].front()->before, nullptr);
    }
  }
  std::erase_if(matches, [](const Match& match) { return !match.before && !match.after; });
}

}  // namespace

const RowCost& Match::old_cost() const { return or_nothing(before); }

const RowCost& Match::new_cost() const { return or_nothing(after); }

std::string cell_text(const table::Cell& cell) {
  if (const auto* const hex = std::get_if<table::Hex>(&cell)) {
    return fmt::format("{:#x}", hex->value);
  }
  if (const auto* const unnamed = std::get_if<table::Unnamed>(&cell)) {
    return unnamed->hint;
  }
  const auto* const text = std::get_if<std::string>(&cell);
  return text != nullptr ? *text : "N/A";
}

std::string name_text(const RowCost& cost) {
  return fmt::to_string(fmt::join(texts_of(cost), ", "));
}

RowIdentity identity_of(const RowCost& cost) {
  std::vector<std::size_t> kinds;
  std::ranges::transform(cost.name, std::back_inserter(kinds), &table::Cell::index);
  return {texts_of(cost), std::move(kinds)};
}

std::vector<Match> match(std::span<const RowCost> before, std::span<const RowCost> after,
                         const NoiseBound& noise, const std::vector<bool>& names_object) {
  std::map<RowIdentity, Match> by_name;
  for (const RowCost& cost : before) {
    by_name[identity_of(cost)].before = &cost;
  }
  for (const RowCost& cost : after) {
    by_name[identity_of(cost)].after = &cost;
  }
  std::vector<Match> matches;
  std::ranges::transform(by_name, std::back_inserter(matches),
                         [](const auto& entry) { return entry.second; });
  if (std::find(names_object.begin(), names_object.end(), true) != names_object.end()) {
    pair_edited_objects(matches, names_object);
  }
  for (Match& match : matches) {
    match.change = noise.between(match.old_cost(), match.new_cost());
  }
  std::ranges::stable_sort(matches, std::greater(), [](const Match& match) {
    return std::pair(match.change.verdict() != Trend::kNoise, std::abs(match.change.growth));
  });
  return matches;
}

}  // namespace memprof::diff
