#include "tables/row_parts.h"

#include <algorithm>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"

namespace memprof::views {

table::Cell share_cell(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? table::Cell() : table::Share{ratio_of(part, whole)};
}

std::vector<std::size_t> keys_shown(const query::KeyLayout& layout, const Ranking& ranking,
                                    bool for_people) {
  std::vector<std::size_t> shown;
  for (std::size_t index = 0; index < layout.keys().size(); ++index) {
    if (!for_people || layout.keys()[index] != &query::address_owner_key() ||
        ranking.values[index].are_several) {
      shown.push_back(index);
    }
  }
  return shown;
}

table::Column path_column() { return {"path", "Path", table::Fit::kSymbol, "no caller recorded"}; }

table::Cell path_cell(const query::CallPath& path, const access::NamePool& names, bool for_people) {
  std::string text;
  for (const access::NameId function : path) {
    if (function != access::kNoName) {
      text += (text.empty() && !for_people ? "" : " <- ") + names[function].text;
    }
  }
  return text.empty() ? table::Cell() : std::string(trim(text));
}

std::vector<table::Row> caller_rows(
    const GroupTable& callers, std::span<const std::uint32_t> paths, const PathStyle& style,
    const std::function<RowSums(std::uint32_t path)>& sums_at,
    const std::function<std::vector<table::Cell>(const RowSums&, table::Cell path)>& cells_of) {
  if (style.for_people && paths.size() == 1 &&
      query::path_of(callers, paths.front()).front() == access::kNoName) {
    return {};
  }
  // A remainder of one path would take the line that could name it.
  const bool has_one_more = style.for_people && paths.size() == style.most + 1;
  const std::size_t shown = has_one_more ? paths.size() : std::min(paths.size(), style.most);
  std::vector<table::Row> rows;
  for (const std::uint32_t path : paths.first(shown)) {
    rows.push_back({cells_of(
        sums_at(path), path_cell(query::path_of(callers, path), style.names, style.for_people))});
  }
  if (shown < paths.size()) {
    RowSums rest;
    for (const std::uint32_t path : paths.subspan(shown)) {
      rest.add(sums_at(path));
    }
    rows.push_back({.cells = cells_of(rest, {}), .remainder_of = paths.size() - shown});
  }
  return rows;
}

}  // namespace memprof::views
