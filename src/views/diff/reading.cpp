#include "reading.h"

#include <algorithm>
#include <utility>

#include "caveats.h"

namespace memprof::diff {
namespace {

BeforeAndAfter<Side> measure(query::Query& before, query::Query& after, const query::SortKeys& keys,
                             const BeforeAndAfter<std::string>& names,
                             std::optional<CostUnit> unit) {
  const CostUnit best = unit.value_or(best_unit(before.profile(), after.profile(), keys));
  Side old_side{before.analysis(), costs_of(before, keys, best, !unit)};
  Side new_side{after.analysis(), costs_of(after, keys, old_side.costs.unit, false)};
  old_side.costs.name = names[0];
  new_side.costs.name = names[1];
  add_unsampled_time(old_side, new_side, keys, before.filter());
  return {std::move(old_side), std::move(new_side)};
}

}  // namespace

const RecordingCosts* Reading::empty_side() const {
  for (const auto* const sides : {&costs, &deciding()}) {
    for (const RecordingCosts& side : *sides) {
      if (side.total.estimate.sum == 0) {
        return &side;
      }
    }
  }
  return nullptr;
}

Reading read_pair(query::Query& before, query::Query& after, const Options& options,
                  const BeforeAndAfter<std::string>& names, std::optional<CostUnit> unit) {
  require_comparable(before.profile(), after.profile(), names);
  BeforeAndAfter<Side> sides = measure(before, after, options.keys, names, unit);
  const auto& conditions = before.filter().conditions;
  Reading reading{
      .own_warnings = {warnings_of(sides[0], options.keys), warnings_of(sides[1], options.keys)},
      .shared_warnings = warnings_of(sides[0], sides[1], options.keys),
      .filters_by_name = !conditions.empty(),
      .filter_changes_with_edits =
          std::ranges::any_of(conditions, &query::Condition::changes_with_edits)};
  if (options.fail_above || options.fail_row_above) {
    const std::string_view flag = options.fail_above ? "--fail-above" : "--fail-row-above";
    require_whole_runs(sides[0], sides[1], flag);
    reading.lost_names = lost_names_error(sides[0], sides[1], flag);
  }
  if (options.fail_above && sides[0].costs.unit != CostUnit::kNanoseconds &&
      best_unit(before.profile(), after.profile(), {}) == CostUnit::kNanoseconds) {
    BeforeAndAfter<Side> timed = measure(before, after, {}, names, CostUnit::kNanoseconds);
    reading.cpu_time = {std::move(timed[0].costs), std::move(timed[1].costs)};
  }
  for (std::size_t index = 0; index < sides.size(); ++index) {
    // Last, since the search also opens binaries that the filter leaves out.
    for (const std::string& clause : (index == 0 ? before : after).unmatched_values()) {
      add_warning(reading.unmatched[index], "unmatched_filter", sides[index], clause);
    }
    reading.costs[index] = std::move(sides[index].costs);
  }
  return reading;
}

}  // namespace memprof::diff
