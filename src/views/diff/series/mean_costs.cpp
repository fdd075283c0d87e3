#include "series/mean_costs.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <ranges>

#include "matching.h"

namespace memprof::diff {
namespace {

// One run's part in a mean.
struct RunInMean {
  std::size_t index = 0;
  std::size_t runs = 1;

  void add(const SampledSum& own, SampledSum& mean) const {
    mean.sum += own.sum / runs;
    mean.sum_of_squares += own.sum_of_squares / runs / runs;
    mean.by_run.resize(runs);
    mean.by_run[index] += own.sum;
  }

  void add(const EstimatesByCode& own, EstimatesByCode& mean) const {
    for (const auto& [code, part] : own) {
      add(part, mean[code]);
    }
  }

  void add(const RowCost& own, RowCost& mean) const {
    mean.name = own.name;
    add(own.estimate, mean.estimate);
    add(own.inferred, mean.inferred);
    mean.wait_ns += own.wait_ns / runs;
    mean.sharing =
        !mean.sharing || mean.sharing == own.sharing ? own.sharing : c2c::Sharing::kMixed;
  }
};

std::vector<RowCost> mean_rows(std::span<const RecordingCosts* const> runs,
                               std::vector<RowCost> RecordingCosts::* table) {
  std::map<RowIdentity, RowCost> by_name;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    for (const RowCost& row : runs[index]->*table) {
      RunInMean{index, runs.size()}.add(row, by_name[identity_of(row)]);
    }
  }
  std::vector<RowCost> rows;
  std::ranges::move(by_name | std::views::values, std::back_inserter(rows));
  return rows;
}

}  // namespace

RecordingCosts mean_of(std::span<const RecordingCosts* const> runs) {
  const RecordingCosts& first = *runs.front();
  RecordingCosts mean{.name = first.name,
                      .unit = first.unit,
                      .measure = first.measure,
                      .has_ticks = first.has_ticks,
                      .rows = mean_rows(runs, &RecordingCosts::rows),
                      .lines = mean_rows(runs, &RecordingCosts::lines),
                      .lines_on_one_cpu = mean_rows(runs, &RecordingCosts::lines_on_one_cpu),
                      .total_is_exact = true};
  for (std::size_t index = 0; index < runs.size(); ++index) {
    const RecordingCosts& run = *runs[index];
    const RunInMean part{index, runs.size()};
    part.add(run.total, mean.total);
    part.add(run.without_address, mean.without_address);
    mean.lost_share += run.lost_share / static_cast<double>(runs.size());
    mean.total_is_exact &= run.total_is_exact;
    if (run.why_no_lines) {
      mean.why_no_lines = run.why_no_lines;
    }
  }
  return mean;
}

}  // namespace memprof::diff
