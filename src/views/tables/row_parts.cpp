#include "tables/row_parts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <optional>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"

namespace memprof::views {
namespace {

// Whether two shown rows have one `srcline`, and differ in this key.
bool tells_rows_apart(const Grouped& grouped, const Ranking& ranking, std::size_t key) {
  const SortKeys& keys = grouped.layout.keys();
  const auto line =
      static_cast<std::size_t>(std::ranges::find_if(keys, &SortKey::names_line) - keys.begin());
  std::map<std::uint64_t, std::uint64_t> owners;
  return std::ranges::any_of(ranking.rows, [&](std::uint32_t row) {
    const GroupTable::Key values = grouped.rows.key(row);
    const std::uint64_t owner = grouped.layout.value(values, key);
    return owners.try_emplace(grouped.layout.value(values, line), owner).first->second != owner;
  });
}

}  // namespace

table::Cell share_cell(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? table::Cell() : table::Share{ratio_of(part, whole)};
}

table::Column sample_share_column(table::Column column, bool period_varies) {
  column.key = "sample_share";
  return only_for(period_varies ? Audience::kPrograms : Audience::kAll, std::move(column));
}

table::Column event_share_column(table::Column column, bool period_varies) {
  column.key = "event_share";
  column.ends_csv = true;
  if (column.title.starts_with("Samples")) {
    column.title.replace(0, std::string_view("Samples").size(), "Events");
  }
  return only_for(period_varies ? Audience::kAll : Audience::kPrograms, std::move(column));
}

table::Cell mean_cell(const query::Distribution& latencies, std::uint64_t total) {
  const std::uint64_t measured = latencies.measured();
  if (measured == 0) {
    return {};
  }
  return std::round(10 * static_cast<double>(total) / static_cast<double>(measured)) / 10;
}

table::Cell percentile_cell(const query::Distribution& latencies, std::uint64_t total,
                            unsigned percent) {
  // A lone latency is known exactly, and should not be seen to differ from its own mean.
  const auto latency = latencies.measured_samples == 1 ? total / latencies.measured()
                                                       : latencies.percentile(percent);
  return latency ? table::Cell(*latency) : table::Cell();
}

table::Column key_column(const Grouped& grouped, const Ranking& ranking, std::size_t key) {
  const SortKey* const sort_key = grouped.layout.keys()[key];
  table::Column column = table::key_column(sort_key->column());
  column.ends_csv = sort_key == &query::line_owner_key();
  const bool says_nothing =
      (sort_key == &query::address_owner_key() && !ranking.values[key].are_several) ||
      (sort_key == &query::line_owner_key() && !tells_rows_apart(grouped, ranking, key));
  return only_for(says_nothing ? Audience::kPrograms : Audience::kAll, std::move(column));
}

std::vector<KeyedColumn> object_count_columns(const Grouped& grouped, const Ranking& ranking,
                                              const query::Analysis& analysis) {
  using access::ObjectCounts;
  const query::KeyLayout& layout = grouped.layout;
  const auto key = std::ranges::find(layout.keys(), Topic::kObject, &SortKey::topic);
  if (key == layout.keys().end()) {
    return {};
  }
  const auto name_in = [&layout, index = static_cast<std::size_t>(key - layout.keys().begin())](
                           GroupTable::Key row) {
    return static_cast<access::NameId>(layout.value(row, index));
  };
  const auto known = std::make_shared<std::map<access::NameId, std::optional<ObjectCounts>>>();
  bool any_has_counts = false;
  for (const std::uint32_t row : ranking.rows) {
    if (const auto [entry, is_new] = known->try_emplace(name_in(grouped.rows.key(row))); is_new) {
      entry->second = analysis.object_counts(entry->first);
      any_has_counts |= entry->second.has_value();
    }
  }

  std::vector<KeyedColumn> columns;
  const auto add = [&](table::Column column, auto make) {
    columns.push_back({std::move(column), [known, name_in, make](GroupTable::Key row) {
                         const std::optional<ObjectCounts>& counts = known->at(name_in(row));
                         return counts ? table::Cell(make(*counts)) : table::Cell();
                       }});
  };
  const auto for_programs = [](const char* name) {
    return table::Column{.key = name, .ends_csv = true};
  };
  add(for_programs("objects.size"), [](const ObjectCounts& counts) {
    return counts.size != 0 ? table::Cell(counts.size) : table::Cell();
  });
  add(for_programs("objects.live"), std::mem_fn(&ObjectCounts::live_objects));
  add(for_programs("objects.live_bytes"), std::mem_fn(&ObjectCounts::live_bytes));
  add(for_programs("objects.allocations"), std::mem_fn(&ObjectCounts::allocations));
  add(for_programs("objects.allocated_bytes"), std::mem_fn(&ObjectCounts::allocated_bytes));
  add(for_programs("objects.exact"), std::mem_fn(&ObjectCounts::is_exact));
  if (any_has_counts) {
    const auto for_people = [](const char* title) {
      return only_for(Audience::kPeople,
                      {.title = title, .fit = table::Fit::kOptional, .priority = 2});
    };
    add(for_people("Size"), [](const ObjectCounts& counts) {
      return counts.size != 0 ? size_text(counts.size) : "various";
    });
    add(for_people("Live"), [](const ObjectCounts& counts) {
      return (counts.is_exact ? "" : ">=") + with_commas(counts.live_objects);
    });
  }
  return columns;
}

std::vector<table::Column> path_columns() {
  const table::Column path{"path", "Path", table::Fit::kSymbol, "no caller recorded"};
  return {only_for(Audience::kPrograms, path), only_for(Audience::kPeople, path)};
}

table::Cell path_cell(const query::CallPath& path, const access::NamePool& names,
                      Audience audience) {
  std::string text;
  for (const access::NameId function : path) {
    if (function != access::kNoName) {
      text +=
          (text.empty() && audience == Audience::kPrograms ? "" : " <- ") + names[function].text;
    }
  }
  return text.empty() ? table::Cell() : std::string(trim(text));
}

std::vector<table::Row> caller_rows(
    const GroupTable& callers, std::span<const std::uint32_t> paths, const access::NamePool& names,
    PathLimit limit, const std::function<RowSums(std::uint32_t path)>& sums_at,
    const std::function<std::vector<table::Cell>(const RowSums&)>& cells_of) {
  if (limit.saves_lines && paths.size() == 1 &&
      query::path_of(callers, paths.front()).front() == access::kNoName) {
    return {};
  }
  std::vector<table::Row> rows;
  const auto add_row = [&](const RowSums& sums, const query::CallPath& path) {
    table::Row& row = rows.emplace_back(table::Row{cells_of(sums)});
    for (const Audience audience : {Audience::kPrograms, Audience::kPeople}) {
      row.cells.push_back(path_cell(path, names, audience));
    }
  };
  const bool has_one_more = limit.saves_lines && paths.size() == limit.most + 1;
  const std::size_t shown = has_one_more ? paths.size() : std::min(paths.size(), limit.most);
  for (const std::uint32_t path : paths.first(shown)) {
    add_row(sums_at(path), query::path_of(callers, path));
  }
  if (shown < paths.size()) {
    RowSums rest;
    for (const std::uint32_t path : paths.subspan(shown)) {
      rest.add(sums_at(path));
    }
    add_row(rest, {});
    rows.back().remainder_of = paths.size() - shown;
  }
  return rows;
}

}  // namespace memprof::views
