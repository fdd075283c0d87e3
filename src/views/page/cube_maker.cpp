#include "page/cube_maker.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include <tsl/robin_map.h>

#include "memprof/base/ratio.h"
#include "tables/wait_table.h"

namespace memprof::views {
namespace {

// The grouping's keys. Those before the level are the cube's.
enum CubeKeyIndex : std::uint8_t {
  kByObject,
  kByField,
  kByFunction,
  kByLevel,
  kByHasLatency,
  kByCallers
};

constexpr std::uint32_t kMostListedValues = 200;
// These come to about 1.5 MB at most, with names of a usual length.
constexpr std::size_t kMostTableCells = 16'000;
constexpr std::size_t kMostFlameCells = 40'000;
constexpr CallTree::Limits kFlameLimits{.frames = 8000, .names = 2000};

void have_latency(KeyReader& /*reader*/, access::Batch batch, query::Values out) {
  std::ranges::transform(batch, out.begin(),
                         [](const access::Access& sample) { return sample.weight != 0 ? 1U : 0U; });
}

constexpr SortKey kHasLatencyKey{"has_latency",          "",           query::ValueKind::kId,
                                 query::Needs::kNothing, have_latency, ""};

// It only holds the last place among the keys: each worker's StackReader gives its values.
constexpr SortKey kCallersKey{"callers", "", query::ValueKind::kId, query::Needs::kHistory,
                              nullptr,   ""};

query::Grouping::Extract callers_reader(StackPool& pool, bool has_wait) {
  return [stacks = StackReader(pool, true), has_wait](KeyReader& reader, access::Batch batch,
                                                      query::Values out) mutable {
    std::ranges::transform(batch, out.begin(), [&](const access::Access& sample) {
      // What did not wait has no width in the graph, so its stack need not be walked.
      return has_wait && sample.amount == 0 ? kEmptyStack
                                            : stacks.callers_of(reader.resolver(), sample);
    });
  };
}

CubeCells cells_from(std::span<const table::CubeCell> list) {
  CubeCells cells;
  for (const table::CubeCell& cell : list) {
    cells.add(cell.values, cell.item, cell.sums);
  }
  return cells;
}

}  // namespace

CubeMaker::CubeMaker(Query& query, const query::ShownEvents& events, bool with_callers)
    : analysis_(query.analysis()),
      has_wait_(query.profile().has_ticks()),
      tables_(events.tables),
      events_(has_wait_ ? 1 : tables_.size()) {
  query::Grouping grouping{.keys = query::parse_sort_keys("object,field,sym,mem"),
                           .events = events,
                           .names_idle_ticks = has_wait_};
  grouping.keys.push_back(&kHasLatencyKey);
  if (with_callers && query.profile().has_call_chains()) {
    grouping.keys.push_back(&kCallersKey);
    grouping.make_last_extract = [this] { return callers_reader(pool_, has_wait_); };
  }
  query::group(query, std::move(grouping), [this](const Grouped& grouped) { take(grouped); });
}

std::uint32_t CubeMaker::event_of(const Grouped& grouped, std::uint32_t row) const {
  return has_wait_ ? 0 : query::KeyLayout::table(grouped.rows.key(row));
}

// As a report's tables count them.
table::CubeSums CubeMaker::sums_of(const Grouped& grouped, std::uint32_t row) const {
  const query::Totals totals = grouped.rows.totals(row);
  if (!has_wait_) {
    const bool has_latency = grouped.layout.value(grouped.rows.key(row), kByHasLatency) != 0;
    return {grouped.rows.amount(row), totals.samples, totals.occurrences, totals.most_occurrences,
            has_latency ? totals.samples : 0};
  }
  table::CubeSums sums;
  if (query::holds_accesses(tables_, query::KeyLayout::table(grouped.rows.key(row)))) {
    sums.samples = totals.samples;
  }
  if (const access::WaitSum* const ticks = grouped.rows.wait(row)) {
    sums.amount = ticks->wait_ns;
    sums.cpu_ns = ticks->cpu_ns;
    sums.causes.assign(ticks->causes.begin(), ticks->causes.end());
  }
  return sums;
}

// An event with no latency, such as Intel's stores, is weighed by how often it happened.
std::uint64_t CubeMaker::weight_of(const table::CubeSums& sums, std::uint32_t event) const {
  return events_[event].total.amount != 0 ? sums.amount : sums.events;
}

std::vector<access::NameId> CubeMaker::rank_values(
    const Grouped& grouped, std::size_t key, std::span<const std::uint32_t> name_ranks) const {
  // Events have units of their own, so shares are summed. As integers, their order does not matter.
  constexpr double kWhole = 1e12;
  using Merit = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;
  tsl::robin_map<std::uint64_t, Merit> merits;
  for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
    const std::uint32_t event = event_of(grouped, row);
    const table::CubeSums sums = sums_of(grouped, row);
    auto& [share, cpu_ns, samples] = merits[grouped.layout.value(grouped.rows.key(row), key)];
    const double part = ratio_of(weight_of(sums, event), weight_of(events_[event].total, event));
    // A damaged file's total may have wrapped around.
    share += static_cast<std::uint64_t>(std::ceil(kWhole * std::min(part, 1.0)));
    cpu_ns += sums.cpu_ns;
    samples += sums.samples;
  }
  std::vector<std::pair<std::uint64_t, Merit>> ranked(merits.begin(), merits.end());
  std::ranges::sort(ranked, std::greater(), [&](const auto& value) {
    return std::pair(value.second, ~name_ranks[value.first]);
  });
  std::vector<access::NameId> values;
  std::ranges::transform(ranked, std::back_inserter(values), [](const auto& value) {
    return static_cast<access::NameId>(value.first);
  });
  return values;
}

// The grouping may be large, so it does not outlast its pass.
void CubeMaker::take(const Grouped& grouped) {
  for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
    const table::CubeSums sums = sums_of(grouped, row);
    table::CubeSums& total = events_[event_of(grouped, row)].total;
    total.amount += sums.amount;
    total.events += sums.events;
  }
  const std::vector<std::uint32_t> name_ranks = analysis_.names().ranks();
  for (std::size_t key = 0; key <= kByLevel; ++key) {
    values_.emplace_back(*grouped.layout.keys()[key], rank_values(grouped, key, name_ranks),
                         kMostListedValues, analysis_);
  }
  tree_.emplace(analysis_, pool_);
  const bool has_callers = grouped.layout.keys().size() > kByCallers;
  for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
    const auto value = [&](std::size_t key) {
      return grouped.layout.value(grouped.rows.key(row), key);
    };
    const auto place = [&](std::size_t key) { return values_[key].place_of(value(key)); };
    const CubePlaces places{place(kByObject), place(kByField), place(kByFunction)};
    const std::uint32_t event = event_of(grouped, row);
    const table::CubeSums sums = sums_of(grouped, row);
    events_[event].by_level.add(places, place(kByLevel), sums);
    if (const std::uint64_t weight = weight_of(sums, event); weight != 0) {
      const std::uint32_t node =
          tree_->node(has_callers ? static_cast<StackId>(value(kByCallers)) : kEmptyStack,
                      static_cast<access::NameId>(value(kByFunction)));
      events_[event].by_node.add(places, node, {weight});
    }
  }
}

CubePlaces CubeMaker::places_of(const table::Cell& object, const table::Cell& field,
                                const table::Cell& function) const {
  const auto place = [&](std::size_t key, const table::Cell& cell) {
    access::NameId value = access::kNoName;
    if (const auto* const name = std::get_if<std::string>(&cell)) {
      value = analysis_.names().name(*name);
    } else if (const auto* const unnamed = std::get_if<table::Unnamed>(&cell)) {
      value = analysis_.names().hint(unnamed->hint);
    }
    return values_[key].place_of(value);
  };
  return {place(kByObject, object), place(kByField, field), place(kByFunction, function)};
}

table::FlameGraph CubeMaker::flame_graph(const EventCells& event, std::uint32_t last_place,
                                         std::size_t graphs) const {
  std::vector<std::uint64_t> weights(tree_->size());
  for (const table::CubeCell& cell : event.by_node.cells()) {
    weights[cell.item] += cell.sums.amount;
  }
  const char* const without_wait = event.total.amount != 0 ? "latency" : "events";
  CallTree::Limits limits{kFlameLimits.frames / graphs, kFlameLimits.names / graphs};
  for (;; limits.frames /= 2) {
    CallTree::Pruned pruned = tree_->prune(weights, limits);
    const CubeCells cells = event.by_node.folded(last_place, pruned.frame_of_node);
    if (cells.cells().size() <= kMostFlameCells / graphs || limits.frames == 1) {
      return {has_wait_ ? "wait" : without_wait, std::move(pruned.names), std::move(pruned.frames),
              cells.sorted()};
    }
  }
}

CubeMaker::Made CubeMaker::make(std::span<const Event> events,
                                std::span<table::SourceListing> listings) const {
  std::vector<CubeCells> lists;
  for (const Event& event : events) {
    lists.push_back(events_[event.table].by_level);
  }
  for (const table::SourceListing& listing : listings) {
    lists.push_back(cells_from(listing.cells));
  }
  const auto count_cells = [&] {
    std::size_t count = 0;
    for (const CubeCells& list : lists) {
      count += list.cells().size();
    }
    return count;
  };
  constexpr std::uint32_t kEveryPlace = 1 << CubeCells::kPlaceBits;
  std::uint32_t last_place = kEveryPlace;
  while (last_place != 0 && count_cells() > kMostTableCells) {
    last_place = std::min(last_place, kMostListedValues) * 3 / 4;
    for (CubeCells& list : lists) {
      list = list.folded(last_place);
    }
  }

  Made made{{.levels = values_[kByLevel].cube_key(kEveryPlace),
             .wait_title = has_wait_ ? wait_column(analysis_.profile().measure()).title : ""}};
  for (std::size_t key = 0; key < table::kCubeKeys; ++key) {
    made.cube.keys.push_back(values_[key].cube_key(last_place));
  }
  if (has_wait_) {
    made.cube.levels.column.unknown_text = "not known";  // as the tables of wait have it
  }
  for (const access::CauseName& cause : access::kCauseNames) {
    made.cube.causes.emplace_back(cause.text);
  }
  auto list = lists.begin();
  for (const Event& event : events) {
    made.cube.events.push_back({event.name, list++->sorted()});
    made.flame_graphs.push_back(flame_graph(events_[event.table], last_place, events.size()));
  }
  for (table::SourceListing& listing : listings) {
    listing.cells = list++->sorted();
  }
  return made;
}

}  // namespace memprof::views
