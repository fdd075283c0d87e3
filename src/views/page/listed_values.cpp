#include "page/listed_values.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "memprof/base/text.h"

namespace memprof::views {
namespace {

// A name that stands for more, as a template's may, cannot be chosen.
constexpr std::size_t kMostSelected = 16;

// The filter itself is asked, so that the page cannot come to differ from it. It is slow, so it is
// spared the real names that cannot match: those that neither hold `typed` nor start it.
std::vector<access::NameId> values_kept_for(const SortKey& key, const std::string& typed,
                                            std::span<const access::NameId> values,
                                            std::span<const access::Name* const> their_names,
                                            const access::NamePool& names) {
  query::ValueTest test({&key, key.name, {typed}});
  std::vector<access::NameId> kept;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const access::Name& name = *their_names[index];
    const bool may_match =
        name.is_hint || typed.starts_with(name.text) ||
        ::memmem(name.text.data(), name.text.size(), typed.data(), typed.size()) != nullptr;
    if (may_match && test.passes(values[index], names)) {
      kept.push_back(values[index]);
    }
  }
  return kept;
}

}  // namespace

ListedValues::ListedValues(const SortKey& key, std::span<const access::NameId> ranked,
                           std::size_t most, Analysis& analysis)
    : key_{key.column(), {{table::Unnamed{"(other " + to_lower(key.title) + "s)"}}}} {
  const access::NamePool& names = analysis.names();
  std::vector<const access::Name*> ranked_names;
  std::ranges::transform(ranked, std::back_inserter(ranked_names),
                         [&](access::NameId value) { return &names[value]; });
  const auto list = [&](access::NameId value) {
    return places_.get(value, [&] {
      key_.values.push_back({key.cell(value, names)});
      return static_cast<std::uint32_t>(key_.values.size() - 1);
    });
  };
  for (std::size_t rank = 0; rank < ranked.size() && key_.values.size() <= most; ++rank) {
    const std::uint32_t place = list(ranked[rank]);
    if (ranked[rank] == access::kNoName) {
      continue;
    }
    const auto kept = values_kept_for(key, ranked_names[rank]->text, ranked, ranked_names, names);
    if (kept.size() <= kMostSelected) {
      std::vector<std::uint32_t> selects;
      std::ranges::transform(kept, std::back_inserter(selects), list);
      key_.values[place].selects = std::move(selects);
    }
  }
}

table::CubeKey ListedValues::cube_key(std::uint32_t last) const {
  table::CubeKey key = key_;
  key.values.resize(std::min<std::size_t>(key.values.size(), last + 1));
  for (table::CubeKey::Value& value : key.values) {
    if (std::ranges::any_of(value.selects, [&](std::uint32_t place) { return place > last; })) {
      value.selects.clear();
    }
  }
  return key;
}

}  // namespace memprof::views
