#include "tables/row_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "tables/row_parts.h"

namespace memprof::views {
namespace {

using table::Cell;
using table::Fit;

constexpr std::size_t kRowsExplained = 12;

struct LevelName {
  enum class Of : std::uint8_t {
    kAll,
    kTimedLoads,
    kHardware,  // and in CSV after the others, which keep their places
  };

  const char* key;
  const char* title;
  Of of = Of::kAll;
};

constexpr std::array<LevelName, access::kLevelCount> kLevelNames{{
    {"levels.l1", "L1"},
    {"levels.lfb", "LFB"},
    {"levels.l1_or_l2", "L1/2", LevelName::Of::kTimedLoads},
    {"levels.l2", "L2"},
    {"levels.l2_miss_buffer", "L2 MHB", LevelName::Of::kHardware},
    {"levels.l2_or_l3", "L2/3", LevelName::Of::kTimedLoads},
    {"levels.l3", "L3"},
    {"levels.other_core", "Other core", LevelName::Of::kHardware},
    {"levels.l3_or_ram", "L3/RAM", LevelName::Of::kTimedLoads},
    {"levels.memory_side_cache", "Mem cache", LevelName::Of::kHardware},
    {"levels.ram", "RAM"},
    {"levels.other_core_or_ram", "Core/RAM", LevelName::Of::kTimedLoads},
    {"levels.remote", "Remote"},
    {"levels.far_memory", "Far mem", LevelName::Of::kHardware},
    {"levels.io", "I/O", LevelName::Of::kHardware},
    {"levels.other", "Other"},
    {"levels.streaming", "Stream", LevelName::Of::kTimedLoads},
    {"levels.unknown", "N/A"},
}};

// What the cells of a row are made from. A remainder has only sums.
struct RowFacts {
  RowSums totals;
  GroupTable::Key key;
  const query::Distribution* distribution = nullptr;
};

class RowMaker {
 public:
  RowMaker(RankedRows rows, const access::NamePool& names, RowStyle style)
      : rows_(std::move(rows)),
        names_(names),
        style_(style),
        period_varies_(std::ranges::any_of(ranking().rows, [&](std::uint32_t row) {
          return !query::has_one_period(query::sums_of(rows_.grouped->rows, row), ranking().all);
        })) {
    add_key_columns();
    add_share_columns();
    add_latency_columns();
    add_level_counts();
    if (!shows_levels()) {
      add_level_shares();
    }
    // Columns of CSV keep their places, so the newer come last.
    if (style.has_ticks) {
      if (!style.has_bursts) {
        add_cpu_columns();
      }
      add({.key = "wait_ns", .ends_csv = true},
          [this](const RowFacts& row) { return of_ticks(row.totals.wait.wait_ns); });
    }
    for (const KeyedColumn& each : rows_.last_columns) {
      add_detail(each.column, [&each](const RowFacts& row) { return each.cell(row.key); });
    }
  }
  RowMaker(const RowMaker&) = delete;
  RowMaker& operator=(const RowMaker&) = delete;

  const std::vector<table::Column>& columns() const { return columns_; }
  std::size_t row_count() const {
    return ranking().rows.size() + (ranking().rows_in_remainder != 0 ? 1 : 0);
  }

  std::vector<table::Column> child_columns() const {
    const table::Column share{"", has_latency() ? "" : "Samples", Fit::kNumber, "-", 1};
    std::vector<table::Column> columns{
        {"latency_share", has_latency() ? "Latency" : "", Fit::kNumber, "-", 1},
        sample_share_column(share, period_varies_),
        event_share_column(share, period_varies_),
        {"samples"},
        {"weight"}};
    if (style_.of_ticks) {
      columns.insert(columns.end(), {{"cpu_share"}, {"cpu_ns"}, {"wait_ns"}});
    }
    std::ranges::move(path_columns(), std::back_inserter(columns));
    return columns;
  }

  table::Row row(std::size_t place) const {
    if (place == ranking().rows.size()) {
      return {.cells = cells({ranking().remainder}), .remainder_of = ranking().rows_in_remainder};
    }
    const std::uint32_t row = ranking().rows[place];
    const query::Distribution distribution = histogram_at(place).distribution();
    const RowSums totals = query::sums_of(rows_.grouped->rows, row);
    const std::uint64_t support = style_.of_ticks      ? totals.samples
                                  : style_.has_bursts  ? rows_.grouped->bursts[row]
                                  : totals.weight != 0 ? distribution.measured_samples
                                                       : totals.samples;
    // A sample that stands for a fifth of a row leaves it as uncertain as 25 equal ones would.
    const bool rests_on_one =
        rows_.grouped->rows.totals(row).most_occurrences > totals.occurrences / 5;
    return {.cells = cells({totals, rows_.grouped->rows.key(row), &distribution}),
            .children = ranking().callers.empty() ? std::vector<table::Row>() : callers(place),
            .thin = support < query::kFewestTrustedSamples || rests_on_one};
  }

  void note_what_is_shown(RowTable& facts) const {
    facts.splits_levels = splits_levels_;
    facts.period_varies = period_varies_;
    for (std::size_t place = 0; place < std::min(ranking().rows.size(), kRowsExplained); ++place) {
      facts.shows_streaming |=
          shows_levels() && histogram_at(place).distribution().levels[static_cast<std::size_t>(
                                access::Level::kStreaming)] != 0;
    }
  }

 private:
  const Ranking& ranking() const { return rows_.ranking; }
  const query::KeyLayout& layout() const { return rows_.grouped->layout; }
  bool has_latency() const { return ranking().all.weight != 0; }
  bool shows_levels() const {
    return std::ranges::count(layout().keys(), Topic::kLevel, &SortKey::topic) != 0;
  }
  table::Column of_latency(table::Column column) const {
    return only_for(has_latency() ? Audience::kAll : Audience::kPrograms, std::move(column));
  }
  Cell of_ticks(Cell cell) const { return style_.of_ticks ? std::move(cell) : Cell(); }
  Cell latency_share(const RowSums& sums) const {
    return style_.of_ticks ? Cell() : share_cell(sums.amount, ranking().all.amount);
  }
  Cell cpu_share(const RowSums& sums) const {
    return share_cell(sums.wait.cpu_ns, ranking().all.wait.cpu_ns);
  }
  const query::RowHistogram& histogram_at(std::size_t place) const {
    return (*rows_.histograms)[rows_.first + place];
  }

  void add(table::Column column, std::function<Cell(const RowFacts&)> cell) {
    columns_.push_back(std::move(column));
    makers_.push_back(std::move(cell));
  }

  // For what a remainder does not have.
  template <typename MakeCell>
  void add_detail(table::Column column, MakeCell cell) {
    add(std::move(column),
        [cell](const RowFacts& row) { return row.distribution ? Cell(cell(row)) : Cell(); });
  }

  void add_key_columns() {
    for (std::size_t index = 0; index < layout().keys().size(); ++index) {
      const SortKey* const key = layout().keys()[index];
      add_detail(key_column(*rows_.grouped, ranking(), index),
                 [this, key, index](const RowFacts& row) {
                   return key->cell(layout().value(row.key, index), names_);
                 });
    }
  }

  void add_cpu_columns() {
    add({"cpu_share"}, [this](const RowFacts& row) { return cpu_share(row.totals); });
    add({"cpu_ns"}, [this](const RowFacts& row) { return of_ticks(row.totals.wait.cpu_ns); });
  }

  // A program is given the same columns for accesses as for ticks.
  void add_share_columns() {
    add(of_latency({"latency_share", "Latency%", Fit::kNumber, "-", 1}),
        [this](const RowFacts& row) { return latency_share(row.totals); });
    if (style_.has_bursts) {
      add_cpu_columns();
    }
    const table::Column share{
        "", "Samples%", has_latency() ? Fit::kOptional : Fit::kNumber, "-", 1, false, 1};
    add(sample_share_column(share, period_varies_), [this](const RowFacts& row) {
      return share_cell(row.totals.samples, ranking().all.samples);
    });
    add(event_share_column(share, period_varies_), [this](const RowFacts& row) {
      return share_cell(row.totals.occurrences, ranking().all.occurrences);
    });
    add({"samples", "Samples", Fit::kNumber},
        [](const RowFacts& row) { return row.totals.samples; });
    add({"weight"}, [](const RowFacts& row) { return row.totals.weight; });
  }

  void add_latency_columns() {
    add_detail(of_latency({"mean_latency", "Mean", Fit::kOptional, "-", 0, false, 2}),
               [](const RowFacts& row) { return mean_cell(*row.distribution, row.totals.amount); });
    add_detail(of_latency({"p50_latency", "p50", Fit::kOptional}), [](const RowFacts& row) {
      return percentile_cell(*row.distribution, row.totals.amount, 50);
    });
    add_detail(of_latency({"p99_latency", "p99", Fit::kOptional}), [](const RowFacts& row) {
      return percentile_cell(*row.distribution, row.totals.amount, 99);
    });
  }

  void add_level_counts() {
    const auto absent = style_.has_bursts ? LevelName::Of::kHardware : LevelName::Of::kTimedLoads;
    for (std::size_t level = 0; level < access::kLevelCount; ++level) {
      if (const LevelName& name = kLevelNames.at(level); name.of != absent) {
        add_detail(
            {.key = name.key, .ends_csv = name.of == LevelName::Of::kHardware},
            [level](const RowFacts& row) { return row.distribution->level_samples.at(level); });
      }
    }
  }

  void add_level_shares() {
    query::Distribution shown;
    for (std::size_t place = 0; place < ranking().rows.size(); ++place) {
      histogram_at(place).add_to(shown);
    }
    const bool none_known =
        std::all_of(shown.levels.begin(), shown.levels.end() - 1, std::logical_not());
    for (std::size_t level = 0; level < access::kLevelCount && !none_known; ++level) {
      if (shown.levels.at(level) != 0) {
        splits_levels_ = true;
        add_detail(
            only_for(Audience::kPeople, {kLevelNames.at(level).key, kLevelNames.at(level).title,
                                         Fit::kOptional, "", 0}),
            [level](const RowFacts& row) {
              const std::uint64_t count = row.distribution->levels.at(level);
              return count == 0 ? Cell() : share_cell(count, row.totals.occurrences);
            });
      }
    }
  }

  std::vector<Cell> cells(const RowFacts& row) const {
    std::vector<Cell> cells;
    cells.reserve(makers_.size());
    for (const auto& make : makers_) {
      cells.push_back(make(row));
    }
    return cells;
  }

  std::vector<table::Row> callers(std::size_t place) const {
    const GroupTable& paths = *rows_.grouped->callers;
    return caller_rows(
        paths, ranking().callers[place], names_, style_.call_paths,
        [&](std::uint32_t path) { return query::sums_of(paths, path); },
        [&](const RowSums& sums) {
          std::vector<Cell> cells{
              latency_share(sums), share_cell(sums.samples, ranking().all.samples),
              share_cell(sums.occurrences, ranking().all.occurrences), sums.samples, sums.weight};
          if (style_.of_ticks) {
            cells.insert(cells.end(), {cpu_share(sums), sums.wait.cpu_ns, sums.wait.wait_ns});
          }
          return cells;
        });
  }

  RankedRows rows_;
  const access::NamePool& names_;
  RowStyle style_;
  bool period_varies_;
  bool splits_levels_ = false;
  std::vector<table::Column> columns_;
  std::vector<std::function<Cell(const RowFacts&)>> makers_;
};

}  // namespace

RowTable row_table(RankedRows rows, const access::NamePool& names, RowStyle style) {
  const bool has_callers = rows.grouped->callers.has_value();
  const auto maker = std::make_shared<const RowMaker>(std::move(rows), names, style);
  RowTable made{{.columns = maker->columns(),
                 .child_key = has_callers ? "callers" : "",
                 .child_columns = maker->child_columns(),
                 .marks_rows = true,
                 .row_count = maker->row_count(),
                 .row_at = [maker](std::size_t place) { return maker->row(place); }}};
  maker->note_what_is_shown(made);
  return made;
}

}  // namespace memprof::views
