#include "row_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "memprof/base/text.h"
#include "shares.h"

namespace memprof::report {
namespace {

using table::Cell;
using table::Fit;

constexpr std::size_t kRowsExplained = 12;

struct LevelName {
  const char* key;
  const char* title;
  bool only_of_probe = false;
};

constexpr std::array<LevelName, kLevelCount> kLevelNames{{
    {"levels.l1", "L1"},
    {"levels.lfb", "LFB"},
    {"levels.l1_or_l2", "L1/2", true},
    {"levels.l2", "L2"},
    {"levels.l2_or_l3", "L2/3", true},
    {"levels.l3", "L3"},
    {"levels.l3_or_ram", "L3/RAM", true},
    {"levels.ram", "RAM"},
    {"levels.other_core_or_ram", "Core/RAM", true},
    {"levels.remote", "Remote"},
    {"levels.other", "Other"},
    {"levels.streaming", "Stream", true},
    {"levels.unknown", "N/A"},
}};

Cell share_cell(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? Cell() : table::Share{ratio_of(part, whole)};
}

// What the cells of a row are made from. A remainder has only totals.
struct RowFacts {
  Totals totals;
  GroupTable::Key key;
  const Distribution* distribution = nullptr;
};

Cell percentile_cell(const RowFacts& row, unsigned percent) {
  // A lone latency is known exactly, and should not be seen to differ from its own mean.
  const auto latency =
      row.distribution->measured() == 1 ? row.totals.weight : row.distribution->percentile(percent);
  return latency ? Cell(*latency) : Cell();
}

class RowMaker {
 public:
  RowMaker(RankedRows rows, const access::NamePool& names, RowStyle style)
      : rows_(std::move(rows)), names_(names), style_(style) {
    if (!style.for_people) {
      add_key_columns();
    }
    add_share_columns();
    add_latency_columns();
    add_level_columns();
    if (style.for_people) {
      add_key_columns();
    }
  }
  RowMaker(const RowMaker&) = delete;
  RowMaker& operator=(const RowMaker&) = delete;

  const std::vector<table::Column>& columns() const { return columns_; }
  std::size_t row_count() const {
    return ranking().rows.size() + (ranking().rows_in_remainder != 0 ? 1 : 0);
  }

  std::vector<table::Column> child_columns() const {
    if (style_.of_ticks) {
      return {{"cpu_share", "CPU", Fit::kNumber, "-", 1},
              {"sample_share", ""},
              {"samples", ""},
              {"cpu_ns", ""},
              {"path", "Path", Fit::kSymbol, "no caller recorded"}};
    }
    return {{"latency_share", has_latency() ? "Latency" : "", Fit::kNumber, "-", 1},
            {"sample_share", has_latency() ? "" : "Samples", Fit::kNumber, "-", 1},
            {"samples", ""},
            {"weight", ""},
            {"path", "Path", Fit::kSymbol, "no caller recorded"}};
  }

  table::Row row(std::size_t place) const {
    if (place == ranking().rows.size()) {
      return {.cells = cells({ranking().remainder}), .remainder_of = ranking().rows_in_remainder};
    }
    const std::uint32_t row = ranking().rows[place];
    const Distribution distribution = distribution_of(tallies_at(place));
    const Totals totals = rows_.grouped->rows.totals(row);
    const std::uint64_t support = style_.of_ticks      ? totals.samples
                                  : style_.of_probe    ? rows_.grouped->bursts[row]
                                  : totals.weight != 0 ? distribution.measured()
                                                       : totals.samples;
    return {.cells = cells({totals, rows_.grouped->rows.key(row), &distribution}),
            .children = ranking().callers.empty() ? std::vector<table::Row>() : callers(place),
            .thin = support < kFewestTrustedSamples};
  }

  void note_what_is_shown(RowTable& facts) const {
    facts.splits_levels = splits_levels_;
    for (std::size_t place = 0; place < std::min(ranking().rows.size(), kRowsExplained); ++place) {
      for (std::size_t index = 0; index < layout().keys().size(); ++index) {
        const SortKey& key = *layout().keys()[index];
        const std::uint64_t value =
            layout().value(rows_.grouped->rows.key(ranking().rows[place]), index);
        facts.shows_no_address |= key.needs_address() && value == 0;
        facts.shows_nameless_code |=
            key.kind == ValueKind::kName &&
            names_[static_cast<access::NameId>(value)].is_nameless_function;
        facts.shows_streaming |= key.topic == Topic::kLevel &&
                                 distribution_of(tallies_at(place))
                                         .levels[static_cast<std::size_t>(Level::kStreaming)] != 0;
      }
    }
  }

 private:
  const Ranking& ranking() const { return rows_.ranking; }
  const KeyLayout& layout() const { return rows_.grouped->layout; }
  bool has_latency() const { return ranking().all.weight != 0 && !style_.of_ticks; }
  std::span<const Tally> tallies_at(std::size_t place) const {
    return (*rows_.tallies)[rows_.first + place];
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
      if (style_.for_people && key == &address_owner_key() &&
          !ranking().values[index].are_several) {
        continue;
      }
      add_detail(key->column(), [this, key, index](const RowFacts& row) {
        return key->cell(layout().value(row.key, index), names_);
      });
    }
  }

  void add_share_columns() {
    const Totals all = ranking().all;
    // A program is given the same columns for accesses as for ticks.
    const bool ticks = style_.of_ticks;
    if (has_latency() || !style_.for_people) {
      add({"latency_share", "Latency%", Fit::kNumber, "-", 1}, [all, ticks](const RowFacts& row) {
        return ticks ? Cell() : share_cell(row.totals.weight, all.weight);
      });
    }
    if (ticks || (style_.of_probe && !style_.for_people)) {
      add({"cpu_share", "CPU%", Fit::kNumber, "-", 1}, [all, ticks](const RowFacts& row) {
        return ticks ? share_cell(row.totals.weight, all.weight) : Cell();
      });
      add({"cpu_ns", ""},
          [ticks](const RowFacts& row) { return ticks ? Cell(row.totals.weight) : Cell(); });
    }
    add({"sample_share", ticks ? "" : "Samples%", Fit::kNumber, "-", 1},
        [all](const RowFacts& row) { return share_cell(row.totals.samples, all.samples); });
    add({"samples", "Samples", Fit::kNumber},
        [](const RowFacts& row) { return row.totals.samples; });
    add({"weight", ""}, [ticks](const RowFacts& row) { return ticks ? 0 : row.totals.weight; });
  }

  void add_latency_columns() {
    if (style_.for_people && !has_latency()) {
      return;
    }
    add_detail({"mean_latency", "Mean", Fit::kNumber, "-", 0}, [](const RowFacts& row) {
      const auto measured = static_cast<double>(row.distribution->measured());
      return measured == 0
                 ? Cell()
                 : std::round(10 * static_cast<double>(row.totals.weight) / measured) / 10;
    });
    add_detail({"p50_latency", "p50", Fit::kOptional},
               [](const RowFacts& row) { return percentile_cell(row, 50); });
    add_detail({"p99_latency", "p99", Fit::kOptional},
               [](const RowFacts& row) { return percentile_cell(row, 99); });
  }

  void add_level_columns() {
    if (!style_.for_people) {
      for (std::size_t level = 0; level < kLevelCount; ++level) {
        if (style_.of_probe || !kLevelNames.at(level).only_of_probe) {
          add_detail({kLevelNames.at(level).key},
                     [level](const RowFacts& row) { return row.distribution->levels.at(level); });
        }
      }
      return;
    }
    if (std::ranges::count(layout().keys(), Topic::kLevel, &SortKey::topic) != 0) {
      return;
    }
    Distribution shown;
    for (std::size_t place = 0; place < ranking().rows.size(); ++place) {
      add_tallies(shown, tallies_at(place));
    }
    const bool none_known =
        std::all_of(shown.levels.begin(), shown.levels.end() - 1, std::logical_not());
    for (std::size_t level = 0; level < kLevelCount && !none_known; ++level) {
      if (shown.levels.at(level) != 0) {
        splits_levels_ = true;
        add_detail({kLevelNames.at(level).key, kLevelNames.at(level).title, Fit::kOptional, "", 0},
                   [level](const RowFacts& row) {
                     const std::uint64_t count = row.distribution->levels.at(level);
                     return count == 0 ? Cell() : share_cell(count, row.totals.samples);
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

  Cell path_cell(const CallPath& path) const {
    std::string text;
    for (const access::NameId function : path.functions) {
      if (function != access::kNoName) {
        text += (text.empty() && !style_.for_people ? "" : " <- ") + names_[function].text;
      }
    }
    return text.empty() ? Cell() : std::string(trim(text));
  }

  std::vector<table::Row> callers(std::size_t place) const {
    const auto child = [&](Totals totals, Cell path) {
      return table::Row{{share_cell(totals.weight, ranking().all.weight),
                         share_cell(totals.samples, ranking().all.samples), totals.samples,
                         totals.weight, std::move(path)}};
    };
    const std::span<const CallPath> paths = ranking().callers[place];
    // A remainder of one path would take the line that could name it.
    const bool has_one_more = style_.for_people && paths.size() == style_.call_paths + 1;
    const std::size_t shown =
        has_one_more ? paths.size() : std::min(paths.size(), style_.call_paths);
    std::vector<table::Row> children;
    if (style_.for_people && paths.size() == 1 &&
        paths.front().functions.front() == access::kNoName) {
      return children;
    }
    for (const CallPath& path : paths.first(shown)) {
      children.push_back(child(path.totals, path_cell(path)));
    }
    if (shown < paths.size()) {
      Totals rest;
      for (const CallPath& path : paths.subspan(shown)) {
        rest.add(path.totals);
      }
      children.emplace_back(child(rest, {})).remainder_of = paths.size() - shown;
    }
    return children;
  }

  RankedRows rows_;
  const access::NamePool& names_;
  RowStyle style_;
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

}  // namespace memprof::report
