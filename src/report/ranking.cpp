#include "ranking.h"

#include <algorithm>
#include <compare>
#include <tuple>

#include "shares.h"

namespace memprof::report {
namespace {

struct Candidate {
  Totals totals;
  std::uint32_t row;
};

std::strong_ordering heavier_first(Totals left, Totals right) {
  return std::tie(right.weight, right.samples) <=> std::tie(left.weight, left.samples);
}

double share_of(Totals part, Totals whole) {
  return whole.weight != 0 ? ratio_of(part.weight, whole.weight)
                           : ratio_of(part.samples, whole.samples);
}

class RowOrder {
 public:
  RowOrder(const Grouped& grouped, std::span<const std::uint32_t> name_ranks)
      : grouped_(grouped), name_ranks_(name_ranks) {}

  bool operator()(const Candidate& left, const Candidate& right) const {
    std::strong_ordering order = heavier_first(left.totals, right.totals);
    for (std::size_t key = 0; std::is_eq(order) && key < grouped_.layout.keys().size(); ++key) {
      order = place(left.row, key) <=> place(right.row, key);
    }
    return std::is_lt(order);
  }

 private:
  std::uint64_t place(std::uint32_t row, std::size_t key) const {
    const std::uint64_t value = grouped_.layout.value(grouped_.rows.key(row), key);
    // Less one, an unknown number comes last.
    return grouped_.layout.keys()[key]->kind == ValueKind::kName ? name_ranks_[value] : value - 1;
  }

  const Grouped& grouped_;
  std::span<const std::uint32_t> name_ranks_;
};

void choose_rows(std::vector<Candidate>& candidates, const RowLimits& limits,
                 std::span<const std::uint32_t> kept, const RowOrder& order, Ranking& ranking) {
  const auto big_enough =
      std::partition(candidates.begin(), candidates.end(), [&](const Candidate& row) {
        // The margin keeps a row that is exactly at the limit, however the division rounds.
        return 100 * share_of(row.totals, ranking.all) >= limits.least_percent * (1 - 1e-12);
      });
  auto end = big_enough;
  if (limits.most_rows < static_cast<std::uint64_t>(end - candidates.begin())) {
    end = candidates.begin() + static_cast<std::ptrdiff_t>(limits.most_rows);
    std::partial_sort(candidates.begin(), end, big_enough, order);
  } else {
    std::sort(candidates.begin(), end, order);
  }
  const auto within_limits = end;
  end = std::partition(end, candidates.end(), [&](const Candidate& candidate) {
    return std::ranges::find(kept, candidate.row) != kept.end();
  });
  std::sort(within_limits, end, order);
  for (const Candidate& shown : std::span(candidates.begin(), end)) {
    ranking.rows.push_back(shown.row);
  }
  for (const Candidate& hidden : std::span(end, candidates.end())) {
    ranking.remainder.add(hidden.totals);
    ++ranking.rows_in_remainder;
  }
}

void attach_callers(const Grouped& grouped, std::span<const std::uint32_t> name_ranks,
                    std::vector<Ranking>& rankings) {
  std::vector<std::vector<CallPath>*> paths_of_row(grouped.rows.size());
  for (Ranking& ranking : rankings) {
    ranking.callers.resize(ranking.rows.size());
    for (std::size_t place = 0; place < ranking.rows.size(); ++place) {
      paths_of_row[ranking.rows[place]] = &ranking.callers[place];
    }
  }
  for (std::uint32_t entry = 0; entry < grouped.callers->size(); ++entry) {
    const GroupTable::Key key = grouped.callers->key(entry);
    if (auto* const paths = paths_of_row[*grouped.rows.find(key.first(grouped.layout.words()))]) {
      const auto functions =
          load<decltype(CallPath::functions)>(std::as_bytes(key.last(kPathWords)).data());
      paths->push_back({functions, grouped.callers->totals(entry)});
    }
  }
  const auto rank = [&](access::NameId name) { return name_ranks[name]; };
  const auto order = [&](const CallPath& left, const CallPath& right) {
    const std::strong_ordering by_totals = heavier_first(left.totals, right.totals);
    return std::is_eq(by_totals) ? std::ranges::lexicographical_compare(
                                       left.functions, right.functions, {}, rank, rank)
                                 : std::is_lt(by_totals);
  };
  for (Ranking& ranking : rankings) {
    for (std::vector<CallPath>& paths : ranking.callers) {
      std::ranges::sort(paths, order);
    }
  }
}

}  // namespace

std::vector<std::uint32_t> rows_heavy_in(const Grouped& grouped, std::uint32_t judge,
                                         std::size_t tables, double least_share) {
  std::vector<std::uint32_t> judged;
  Totals all;
  for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
    if (KeyLayout::table(grouped.rows.key(row)) == judge) {
      judged.push_back(row);
      all.add(grouped.rows.totals(row));
    }
  }
  std::erase_if(judged, [&](std::uint32_t row) {
    return share_of(grouped.rows.totals(row), all) < least_share;
  });
  std::vector<std::uint32_t> heavy;
  for (const std::uint32_t row : judged) {
    for (std::uint32_t table = 0; table < tables; ++table) {
      if (const auto twin = grouped.rows.find(KeyLayout::in_table(grouped.rows.key(row), table))) {
        heavy.push_back(*twin);
      }
    }
  }
  return heavy;
}

std::vector<Ranking> rank_rows(const Grouped& grouped, std::size_t tables, const RowLimits& limits,
                               std::span<const std::uint32_t> kept,
                               std::span<const std::uint32_t> name_ranks) {
  const std::size_t keys = grouped.layout.keys().size();
  std::vector<Ranking> rankings(tables, Ranking{.values = std::vector<KeyValues>(keys)});
  std::vector<std::vector<Candidate>> candidates(tables);
  for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
    const std::uint32_t table = KeyLayout::table(grouped.rows.key(row));
    candidates[table].push_back({grouped.rows.totals(row), row});
    rankings[table].all.add(grouped.rows.totals(row));
    for (std::size_t key = 0; key < keys; ++key) {
      rankings[table].values[key].add(grouped.layout.value(grouped.rows.key(row), key));
    }
  }
  for (std::size_t table = 0; table < tables; ++table) {
    choose_rows(candidates[table], limits, kept, RowOrder(grouped, name_ranks), rankings[table]);
  }
  if (grouped.callers) {
    attach_callers(grouped, name_ranks, rankings);
  }
  return rankings;
}

}  // namespace memprof::report
