#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "comparer.h"
#include "memprof/base/text.h"
#include "memprof/views/diff/diff.h"
#include "series/mean_costs.h"
#include "series/stopping.h"

namespace memprof::diff {
namespace {

// Starting a process with the agent in it takes a tenth of this, or more.
constexpr std::uint64_t kShortestRunNs = 30'000'000;

// Most warnings come again in each run, with other figures.
void add_new_kinds(const table::Caveats& more, table::Caveats& known) {
  const table::Caveats earlier = known;
  std::ranges::copy_if(more, std::back_inserter(known), [&](const table::Caveat& caveat) {
    return std::ranges::count(earlier, caveat.id, &table::Caveat::id) == 0;
  });
}

void warn(Comparison& comparison, std::string_view id, const std::string& text) {
  comparison.document.caveats->push_back({id, table::Severity::kWarning, text});
  comparison.warnings.push_back(text);
}

}  // namespace

struct Series::State {
  // The means of the pairs that are kept, and the noise that those show.
  struct Means {
    std::optional<PairedRuns> pairs;
    Reading reading;

    const PairedRuns* runs() const { return pairs ? &*pairs : nullptr; }
  };

  Options options;
  BeforeAndAfter<std::string> commands;
  std::optional<unsigned> fixed_pairs;
  std::vector<Reading> readings;
  BeforeAndAfter<std::vector<std::uint64_t>> totals;
  BeforeAndAfter<std::vector<std::uint64_t>> elapsed_ns;
  std::optional<Means> means;

  std::optional<PairedRuns> pairs_of(
      const BeforeAndAfter<std::vector<std::uint64_t>>& values) const {
    if (readings.size() < 2) {
      return std::nullopt;
    }
    return PairedRuns(values[0], values[1],
                      fixed_pairs ? kTailOfOneLook : tail_of_look(readings.size()));
  }

  template <typename CostsOf>
  BeforeAndAfter<RecordingCosts> mean_costs(const PairedRuns& pairs, CostsOf costs_in) const {
    BeforeAndAfter<std::vector<const RecordingCosts*>> runs;
    for (const std::size_t pair : pairs.kept()) {
      const auto& [before, after] = std::invoke(costs_in, readings[pair]);
      runs[0].push_back(&before);
      runs[1].push_back(&after);
    }
    return {mean_of(runs[0]), mean_of(runs[1])};
  }

  Means take_means() const {
    Means found{.pairs = pairs_of(totals), .reading = readings.front()};
    Reading& mean = found.reading;
    if (!found.pairs) {
      return found;
    }
    mean.costs = mean_costs(*found.pairs, &Reading::costs);
    if (mean.cpu_time) {
      mean.cpu_time = mean_costs(*found.pairs, &Reading::deciding);
    }
    for (const Reading& reading : readings) {
      add_new_kinds(reading.shared_warnings, mean.shared_warnings);
      for (std::size_t side = 0; side < mean.costs.size(); ++side) {
        add_new_kinds(reading.own_warnings[side], mean.own_warnings[side]);
        // One run may miss a value by chance.
        if (reading.unmatched[side].size() < mean.unmatched[side].size()) {
          mean.unmatched[side] = reading.unmatched[side];
        }
      }
    }
    return found;
  }

  Difference total() const { return total_change(means->reading, options, means->runs()); }

  Judgement judged() const {
    return judge(means->reading, options, means->runs(),
                 {fmt::format("for '{}'", commands[0]), fmt::format("for '{}'", commands[1])});
  }

  // Sleeping, waiting for a lock and losing threads take no CPU time.
  void add_elapsed(Comparison& comparison) const {
    const std::optional<PairedRuns> pairs = pairs_of(elapsed_ns);
    const std::vector<std::size_t> kept = pairs ? pairs->kept() : std::vector<std::size_t>{0};
    BeforeAndAfter<SampledSum> sides;
    for (std::size_t side = 0; side < sides.size(); ++side) {
      for (const std::size_t pair : kept) {
        sides[side].sum += elapsed_ns[side][pair] / kept.size();
        sides[side].by_run.push_back(elapsed_ns[side][pair]);
      }
    }
    const Difference change = Difference::between(
        sides[0], sides[1], {.drift = options.drift, .runs = pairs ? &*pairs : nullptr});
    comparison.document.fields.insert(
        comparison.document.fields.end(),
        {{"elapsed.before_ns", sides[0].sum},
         {"elapsed.after_ns", sides[1].sum},
         {"elapsed.noise_ns", change.whole_noise()},
         {"elapsed.change", std::string(verdict_name(change.verdict()))}});
    // Starting a process varies by a good part of the shortest run.
    if (change.growth - change.noise >
            std::max(kLimitMargin * static_cast<double>(sides[0].sum), kShortestRunNs / 2.0) &&
        total().verdict() != Trend::kWorse) {
      warn(
          comparison, "elapsed_time",
          fmt::format("the elapsed time grew from {} to {}, but only CPU time is judged: NEW waits "
                      "longer, or runs fewer threads at once",
                      table::duration_text(sides[0].sum), table::duration_text(sides[1].sum)));
    }
  }

  void add_doubts(Comparison& comparison, bool has_open_rows) const {
    const Difference change = total();
    const bool fails = !comparison.failures.empty();
    if (!fails && (has_open_rows || !is_settled(change, options.fail_above))) {
      warn(comparison, "few_runs",
           fmt::format("after {} of each the noise is still {:.1f}%, which can hide a change: give "
                       "more with --runs, or use a quieter machine",
                       counted(readings.size(), "run"), 100 * change.noise));
    }
    const std::uint64_t longer_ns = std::max(means->reading.costs[0].total.estimate.sum,
                                             means->reading.costs[1].total.estimate.sum);
    if (means->reading.costs[0].total_is_exact && longer_ns < kShortestRunNs) {
      warn(comparison, "short_runs",
           fmt::format("a run takes only {} of CPU time, so starting it hides part of any change: "
                       "give the commands more work",
                       table::duration_text(longer_ns)));
    }
  }
};

Series::Series(Options options, std::array<std::string, 2> commands,
               std::optional<unsigned> fixed_pairs)
    : state_(std::make_unique<State>(State{std::move(options), std::move(commands), fixed_pairs})) {
}

Series::~Series() = default;

void Series::add(Run before, Run after) {
  std::vector<Reading>& readings = state_->readings;
  const auto unit = readings.empty() ? std::nullopt : std::optional(readings[0].costs[0].unit);
  readings.push_back(read_pair(before.query, after.query, state_->options, {"OLD", "NEW"}, unit));
  for (std::size_t side = 0; side < state_->totals.size(); ++side) {
    state_->totals[side].push_back(readings.back().deciding()[side].total.estimate.sum);
    state_->elapsed_ns[side].push_back((side == 0 ? before : after).elapsed_ns);
  }
  state_->means = state_->take_means();
}

bool Series::is_complete() const {
  const std::size_t pairs = state_->readings.size();
  if (state_->fixed_pairs) {
    return pairs >= *state_->fixed_pairs;
  }
  if (!is_time_to_look(pairs)) {
    return false;
  }
  return pairs >= kMostPairs || state_->means->reading.empty_side() != nullptr ||
         (is_settled(state_->total(), state_->options.fail_above) &&
          !(state_->options.fail_row_above && state_->judged().has_open_rows));
}

std::optional<Series::Standing> Series::standing() const {
  if (state_->readings.size() < kFewestPairs || state_->means->reading.empty_side() != nullptr) {
    return std::nullopt;
  }
  const Difference change = state_->total();
  return Standing{change.growth, change.noise};
}

Comparison Series::result() const {
  auto [comparison, has_open_rows] = state_->judged();
  const std::uint64_t pairs = state_->readings.size();
  const PairedRuns* const runs = state_->means->runs();
  const std::uint64_t kept = runs != nullptr ? runs->kept().size() : pairs;
  table::Document& document = comparison.document;
  document.fields.insert(document.fields.begin(), {{"runs", pairs}, {"runs_averaged", kept}});
  if (runs != nullptr) {
    document.header.back() += fmt::format(" ({} runs of each)", pairs);
    document.notes.push_back(fmt::format(
        "Each figure is a mean of {} pairs of runs, whose scatter gives the noise.",
        kept == pairs ? fmt::to_string(kept) : fmt::format("the middle {} of {}", kept, pairs)));
  }
  state_->add_elapsed(comparison);
  state_->add_doubts(comparison, has_open_rows);
  return std::move(comparison);
}

}  // namespace memprof::diff
