#include "summary/findings.h"

#include <algorithm>

#include "memprof/query/ranking.h"

namespace memprof::views {
namespace {

constexpr std::size_t kRowsLookedAt = 12;

}  // namespace

void Findings::add_features(const Findings& other) {
  for (const auto feature :
       {&Findings::has_latency, &Findings::has_thin_rows, &Findings::has_level_split,
        &Findings::has_streaming, &Findings::has_callers, &Findings::has_nameless_code,
        &Findings::explains_wait}) {
    this->*feature |= other.*feature;
  }
}

void Findings::note_keys(const SortKeys& keys, std::span<const access::EventTraits> tables,
                         std::span<const Ranking> rankings, access::NamePool& names) {
  const access::NameId not_waiting = names.hint(std::string(query::kNotWaiting));
  const bool has_ticks = std::ranges::any_of(tables, &access::EventTraits::is_tick);
  for (std::size_t key = 0; key < keys.size(); ++key) {
    bool is_known = false;
    bool is_known_to_ticks = false;
    for (std::size_t table = 0; table < rankings.size(); ++table) {
      const query::KeyValues& values = rankings[table].values[key];
      const bool is_only_idle = keys[key]->kind == query::ValueKind::kName &&
                                values.any == not_waiting && !values.are_several;
      if (values.exist() && !is_only_idle) {
        is_known = true;
        is_known_to_ticks |= tables[table].is_tick;
      }
    }
    names_heap |= is_known && keys[key]->needs_heap_names();
    if (!is_known) {
      unknown_keys.push_back(keys[key]);
    } else if (has_ticks && !is_known_to_ticks && keys[key]->is_never_borrowed()) {
      unsplit_keys.push_back(keys[key]);
    }
  }
}

void Findings::note_rows(const Grouped& grouped, const Ranking& ranking,
                         const access::NamePool& names) {
  has_callers |= !ranking.callers.empty();
  const SortKeys& keys = grouped.layout.keys();
  for (const std::uint32_t row :
       std::span(ranking.rows).first(std::min(ranking.rows.size(), kRowsLookedAt))) {
    for (std::size_t key = 0; key < keys.size(); ++key) {
      const std::uint64_t value = grouped.layout.value(grouped.rows.key(row), key);
      has_nameless_code |= keys[key]->kind == query::ValueKind::kName &&
                           names[static_cast<access::NameId>(value)].is_nameless_function;
    }
  }
}

}  // namespace memprof::views
