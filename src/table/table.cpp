#include "memprof/table/table.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/invariant.h"

namespace memprof::table {
namespace {

using Places = std::vector<std::size_t>;

Places places_shown(const std::vector<Column>& columns, Audience audience) {
  Places places;
  for (std::size_t place = 0; place < columns.size(); ++place) {
    if (columns[place].audience == Audience::kAll || columns[place].audience == audience) {
      places.push_back(place);
    }
  }
  if (audience == Audience::kPeople) {
    std::ranges::stable_partition(places,
                                  [&](std::size_t place) { return !columns[place].is_key; });
  }
  return places;
}

template <typename Item>
void keep_places(std::vector<Item>& items, const Places& places) {
  std::vector<Item> kept;
  kept.reserve(places.size());
  for (const std::size_t place : places) {
    invariant(place < items.size());
    kept.push_back(std::move(items[place]));
  }
  items = std::move(kept);
}

}  // namespace

Column key_column(Column column) {
  column.is_key = true;
  return column;
}

Column only_for(Audience audience, Column column) {
  column.audience = audience;
  return column;
}

Table present(Table table, Audience audience) {
  if (audience == Audience::kPeople && !table.dividers.empty()) {
    table.own_rows();
  }
  table.dividers.clear();
  const Places places = places_shown(table.columns, audience);
  const Places child_places = places_shown(table.child_columns, audience);
  keep_places(table.columns, places);
  keep_places(table.child_columns, child_places);
  table.row_at = [row_at = std::move(table.row_at), places, child_places](std::size_t index) {
    Row row = row_at(index);
    keep_places(row.cells, places);
    for (Row& child : row.children) {
      keep_places(child.cells, child_places);
    }
    return row;
  };
  return table;
}

Document present(Document document, Audience audience) {
  for (Table& table : document.tables) {
    table = present(std::move(table), audience);
  }
  for (Appendix& appendix : document.appendices) {
    if (appendix.table) {
      appendix.table = present(std::move(*appendix.table), audience);
    }
  }
  return document;
}

std::string duration_text(std::uint64_t nanoseconds) {
  if (nanoseconds == 0) {
    return "0";
  }
  const double milliseconds = static_cast<double>(nanoseconds) / 1e6;
  if (milliseconds < 0.05) {
    return "<0.1 ms";
  }
  if (milliseconds < 999.5) {
    return fmt::format("{:.{}f} ms", milliseconds, milliseconds < 9.95 ? 1 : 0);
  }
  return fmt::format("{:.{}f} s", milliseconds / 1000, milliseconds < 99'995 ? 2 : 0);
}

void Table::set_rows(std::vector<Row> rows) {
  row_count = rows.size();
  row_at = [all = std::move(rows)](std::size_t index) { return all[index]; };
}

void Table::own_rows() {
  std::vector<Row> rows;
  for (std::size_t index = 0; index < row_count; ++index) {
    if (const auto divider = dividers.extract(index)) {
      rows.push_back(divider.mapped());
    }
    rows.push_back(row_at(index));
  }
  set_rows(std::move(rows));
}

}  // namespace memprof::table
