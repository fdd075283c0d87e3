#include "page/latency_bins.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/query/sort_key.h"

namespace memprof::views {
namespace {

constexpr std::size_t kLatencyBinCount = 128;
constexpr std::size_t kMostSeries = 9;

// Four bins for each doubling, but none narrower than two, since a clock may count in twos. The
// last has no upper bound.
constexpr std::array<std::uint64_t, kLatencyBinCount + 1> kLatencyBounds = [] {
  constexpr double kFourthRootOfTwo = 1.189207115002721;
  std::array<std::uint64_t, kLatencyBinCount + 1> bounds{1, 2};
  double exact = 1;
  for (std::size_t bin = 2; bin < kLatencyBinCount; exact *= kFourthRootOfTwo) {
    if (const auto bound = static_cast<std::uint64_t>(2 * exact + 1) / 2;
        bound > bounds[bin - 1] + 1) {
      bounds[bin++] = bound;
    }
  }
  bounds.back() = std::numeric_limits<std::uint64_t>::max();
  return bounds;
}();

constexpr std::uint8_t search_latency_bin(std::uint64_t latency) {
  const auto* const above =
      std::upper_bound(kLatencyBounds.begin(), kLatencyBounds.end() - 1, latency);
  return static_cast<std::uint8_t>(above - kLatencyBounds.begin() - 1);
}

constexpr auto kBinOfLatency = [] {
  std::array<std::uint8_t, query::kTabulatedLatencies> bins{};
  for (std::size_t latency = 1; latency < bins.size(); ++latency) {
    bins[latency] = search_latency_bin(latency);
  }
  return bins;
}();

struct LevelBins {
  table::Cell name;
  std::uint32_t name_rank = 0;
  std::vector<Cost> bins;
  Cost all;

  double mean() const {
    return static_cast<double>(all.total_latency) / static_cast<double>(all.occurrences);
  }
};

void add_bins(std::vector<Cost>& into, const std::vector<Cost>& from) {
  into.resize(kLatencyBinCount);
  for (std::size_t bin = 0; bin < kLatencyBinCount; ++bin) {
    into[bin].add(from[bin]);
  }
}

// No more colours than these can be told apart.
void merge_rare_levels(std::vector<LevelBins>& levels) {
  if (levels.size() <= kMostSeries) {
    return;
  }
  std::ranges::stable_sort(levels, std::greater(),
                           [](const LevelBins& level) { return level.all.samples; });
  LevelBins& rare = levels[kMostSeries - 1];
  rare.name = table::Unnamed{"other levels"};
  for (const LevelBins& level : std::span(levels).subspan(kMostSeries)) {
    add_bins(rare.bins, level.bins);
    rare.all.add(level.all);
  }
  levels.resize(kMostSeries);
}

}  // namespace

inline std::vector<Cost>& LatencyBins::bins_of(access::NameId level) {
  const auto add_level = [&] {
    bins_by_level_.emplace_back(level, kLatencyBinCount);
    return bins_by_level_.size() - 1;
  };
  return bins_by_level_[places_.get(level, add_level)].second;
}

void LatencyBins::add(access::NameId level, const Cost& sample) {
  // A tick counts as no sample, whatever latency a damaged file gives it.
  if (sample.weight == 0 || sample.samples == 0) {
    ++untimed_;
    return;
  }
  ++timed_;
  const bool is_tabulated = sample.weight < kBinOfLatency.size();
  bins_of(level)[is_tabulated ? kBinOfLatency[sample.weight] : search_latency_bin(sample.weight)]
      .add(sample);
}

void LatencyBins::merge(const LatencyBins& other) {
  timed_ += other.timed_;
  untimed_ += other.untimed_;
  for (const auto& [level, bins] : other.bins_by_level_) {
    add_bins(bins_of(level), bins);
  }
}

table::Figure LatencyBins::figure(const access::NamePool& names, const std::string& unit,
                                  bool counts_events) const {
  if (timed_ == 0) {
    return {"Latency", "These samples carry no latency."};
  }
  table::Histogram picture = histogram(names, counts_events);
  picture.unit = unit;
  std::string caption =
      fmt::format("{}, in {}, on a logarithmic axis.", counted(timed_, "timed sample"), unit);
  if (untimed_ != 0) {
    caption += fmt::format(" Left out: {} with no latency.", counted(untimed_, "sample"));
  }
  return {"Latency", std::move(caption), std::move(picture)};
}

table::Histogram LatencyBins::histogram(const access::NamePool& names, bool counts_events) const {
  const SortKey& key = query::sort_key("mem");
  const std::vector<std::uint32_t> name_ranks = names.ranks();
  std::vector<LevelBins> levels;
  std::size_t first = kLatencyBinCount;
  std::size_t last = 0;
  for (const auto& [name, bins] : bins_by_level_) {
    LevelBins& level =
        levels.emplace_back(LevelBins{key.cell(name, names), name_ranks[name], bins});
    for (std::size_t bin = 0; bin < kLatencyBinCount; ++bin) {
      level.all.add(bins[bin]);
      first = bins[bin].samples != 0 ? std::min(first, bin) : first;
      last = bins[bin].samples != 0 ? std::max(last, bin) : last;
    }
  }
  std::ranges::sort(levels, {}, &LevelBins::name_rank);
  merge_rare_levels(levels);
  std::ranges::stable_sort(levels, {}, &LevelBins::mean);

  table::Histogram histogram{.counts_events = counts_events};
  histogram.bounds.assign(&kLatencyBounds.at(first), &kLatencyBounds.at(last + 1) + 1);
  for (const LevelBins& level : levels) {
    table::CellSums sums;
    for (std::size_t bin = first; bin <= last; ++bin) {
      sums.samples.push_back(level.bins[bin].count(counts_events));
      sums.weights.push_back(level.bins[bin].scaled_latency);
    }
    histogram.series.push_back({level.name, std::move(sums)});
  }
  return histogram;
}

}  // namespace memprof::views
