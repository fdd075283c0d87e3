#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "memprof/table/table.h"

// The cells and columns that tables of latency and of wait have in common.
namespace memprof::views {

// Unknown if there is no whole.
table::Cell share_cell(std::uint64_t part, std::uint64_t whole);

// The indices of the keys that get a column. People need an address's process only if there are
// several.
std::vector<std::size_t> keys_shown(const query::KeyLayout& layout, const Ranking& ranking,
                                    bool for_people);

table::Column path_column();
// For people, "<- caller <- its caller".
table::Cell path_cell(const query::CallPath& path, const access::NamePool& names, bool for_people);

struct PathStyle {
  const access::NamePool& names;
  std::size_t most = 0;
  bool for_people = false;
};

// A row for each of the first `paths`, which are rows of `callers`, and a remainder.
std::vector<table::Row> caller_rows(
    const GroupTable& callers, std::span<const std::uint32_t> paths, const PathStyle& style,
    const std::function<RowSums(std::uint32_t path)>& sums_at,
    const std::function<std::vector<table::Cell>(const RowSums&, table::Cell path)>& cells_of);

}  // namespace memprof::views
