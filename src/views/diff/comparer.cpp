#include "comparer.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "caveats.h"
#include "change_table.h"
#include "matching.h"
#include "memprof/caveats/caveats.h"
#include "series/stopping.h"

namespace memprof::diff {
namespace {

constexpr std::size_t kGrownRowsNamed = 5;

struct UnitWords {
  std::string_view key;
  std::string_view phrase;  // follows an amount
  std::string_view method;
};

constexpr auto kUnitWords = std::to_array<UnitWords>({
    {"ns", "of CPU time", "Amounts are CPU time, summed over all threads."},
    {"cycles", "cycles of latency",
     "Amounts are cycles of latency: each sample's, times the accesses that it stands for. An "
     "access with no latency counts for nothing."},
    {"events", "events", "The samples carry no latency, so amounts are counts of events."},
});

const UnitWords& words_for(CostUnit unit) { return kUnitWords.at(static_cast<std::size_t>(unit)); }

Uncertainty uncertainty_of(const BeforeAndAfter<RecordingCosts>& costs, const Options& options,
                           const PairedRuns* runs) {
  Uncertainty uncertainty{options.drift, costs[0].lost_share, costs[1].lost_share, runs};
  // One pair keeps the wider bound, as a margin for the drift that it cannot measure.
  if (runs != nullptr && costs[0].total_is_exact && costs[1].total_is_exact) {
    uncertainty.exact_before = static_cast<double>(costs[0].total.estimate.sum);
    uncertainty.exact_after = static_cast<double>(costs[1].total.estimate.sum);
  }
  return uncertainty;
}

// What a line costs to hand over depends on which CPUs the threads get, so contention that both
// recordings have drifts far more than other time. That explains a change only as far as the
// contention itself made it.
double drift_of_contention(const BeforeAndAfter<RecordingCosts>& costs, double growth,
                           double drift) {
  constexpr double kTimesUsualDrift = 5;
  const auto contended = [](const RecordingCosts& side) {
    double sum = 0;
    for (const RowCost& line : side.lines) {
      sum += static_cast<double>(line.estimate.sum);
    }
    return sum;
  };
  const double before = contended(costs[0]);
  const double after = contended(costs[1]);
  return std::clamp(growth > 0 ? after - before : before - after, 0.0,
                    kTimesUsualDrift * drift * std::min(before, after));
}

Difference between_totals(const BeforeAndAfter<RecordingCosts>& costs, const Options& options,
                          const PairedRuns* runs) {
  Uncertainty uncertainty = uncertainty_of(costs, options, runs);
  if (costs[0].total_is_exact && costs[1].total_is_exact) {
    uncertainty.lost_before = uncertainty.lost_after = 0;
  }
  Difference change =
      Difference::between(costs[0].total.estimate, costs[1].total.estimate, uncertainty);
  if (runs == nullptr) {
    change.noise += drift_of_contention(costs, change.growth, options.drift);
  }
  return change;
}

std::string wait_clause(const RecordingCosts& side) {
  if (side.measure == access::Measure::kLatency) {
    return "";
  }
  if (side.total.wait_ns == 0) {
    return ", with no wait";
  }
  return fmt::format(", with {}{} of wait",
                     side.measure == access::Measure::kWaitBound ? "at most " : "",
                     amount_text(static_cast<double>(side.total.wait_ns), CostUnit::kNanoseconds));
}

class Comparer {
 public:
  Comparer(Reading reading, const Options& options, const PairedRuns* runs)
      : options_(options),
        reading_(std::move(reading)),
        before_(reading_.costs[0]),
        after_(reading_.costs[1]),
        words_(words_for(before_.unit)),
        runs_(runs),
        // Rows that do not decide when to stop are looked at only once.
        runs_of_rows_(runs != nullptr && !options.fail_row_above
                          ? std::optional(runs->with_tail(kTailOfOneLook))
                          : std::nullopt),
        uncertainty_(
            uncertainty_of(reading_.costs, options, runs_of_rows_ ? &*runs_of_rows_ : runs)),
        style_{.unit = before_.unit,
               .old_total = before_.total.estimate.sum,
               .has_old_wait = before_.has_ticks,
               .has_new_wait = after_.has_ticks} {}

  Judgement run(const BeforeAndAfter<std::string>& sources) {
    add_totals(sources);
    add_rows();
    add_lines();
    add_notes();
    const bool rests_on_names = !result_.failures.empty() || reading_.filters_by_name;
    judge_total();
    add_warnings();
    if (!result_.failures.empty() && rests_on_names && reading_.lost_names) {
      throw Error(*reading_.lost_names);
    }
    return {std::move(result_), has_open_rows_};
  }

 private:
  std::string amount(double value) const { return amount_text(value, style_.unit); }

  void add_totals(const BeforeAndAfter<std::string>& sources) {
    const Difference change = between_totals(reading_.costs, options_, runs_);
    result_.document.fields = {
        {"unit", std::string(words_.key)},
        {"total.before", before_.total.estimate.sum},
        {"total.after", after_.total.estimate.sum},
        {"total.noise", change.whole_noise()},
        {"total.change", std::string(verdict_name(change.verdict()))},
        {"total.wait_before_ns", wait_cell(before_.total, style_.has_old_wait)},
        {"total.wait_after_ns", wait_cell(after_.total, style_.has_new_wait)}};
    for (std::size_t index = 0; index < sources.size(); ++index) {
      const RecordingCosts& side = reading_.costs[index];
      result_.document.header.push_back(fmt::format(
          "{} {} {} {}{}",
          index == 0 ? "Before:" : "After: ", amount(static_cast<double>(side.total.estimate.sum)),
          words_.phrase, sources[index], wait_clause(side)));
    }
    result_.document.header.push_back(fmt::format(
        "In all: {:+.1f}% against noise of {:.1f}%, which is {}", percent_of_total(change.growth),
        percent_of_total(change.noise), verdict_text(change.verdict())));
  }

  double percent_of_total(double amount) const {
    return 100 * amount / static_cast<double>(style_.old_total);
  }

  void add_rows() {
    std::vector<table::Column> names;
    std::ranges::transform(options_.keys, std::back_inserter(names), &query::SortKey::column);
    std::vector<bool> names_object;
    for (const query::SortKey* const key : options_.keys) {
      names_object.push_back(key->topic == query::Topic::kObject);
    }
    const NoiseBound noise(uncertainty_, before_.total.inferred, after_.total.inferred);
    std::vector<Match> matches = match(before_.rows, after_.rows, noise, names_object);
    // Where latency is compared, a row may have a wait and nothing else.
    std::erase_if(matches, [](const Match& match) {
      return match.old_cost().estimate.sum == 0 && match.new_cost().estimate.sum == 0;
    });
    result_.document.tables.push_back(
        change_table(matches, std::move(names), style_, options_, noise, false));
    judge_rows(matches, "");
  }

  // Threads that took turns on one CPU show no contention, whether or not it was cured.
  void leave_out_lines_on_one_cpu(const RecordingCosts& side, RecordingCosts& other) {
    constexpr std::uint64_t kWholeOverLeastPart = 100;
    const auto names_of = [](const RowCost& line) { return name_text(line); };
    for (const RowCost& line : side.lines_on_one_cpu) {
      const std::string name = name_text(line);
      if (line.estimate.sum >= side.total.estimate.sum / kWholeOverLeastPart &&
          std::ranges::count(side.lines, name, names_of) == 0) {
        std::erase_if(other.lines, [&](const RowCost& its) { return name_text(its) == name; });
        warnings_.push_back({"lines_on_one_cpu", table::Severity::kWarning,
                             fmt::format("contention on {} is not compared: in {} its threads took "
                                         "turns on one CPU; record "
                                         "them on separate CPUs",
                                         name, side.name)});
      }
    }
  }

  // Where one side cannot be judged, its lack of lines must not read as a cure, or a cause.
  void add_lines() {
    const RecordingCosts& unjudged = before_.why_no_lines ? before_ : after_;
    const std::optional<std::string>& why_not = unjudged.why_no_lines;
    result_.document.fields.push_back(
        {"lines_not_compared", why_not ? table::Cell(*why_not) : table::Cell()});
    const NoiseBound noise(uncertainty_, before_.without_address, after_.without_address);
    std::vector<Match> matches;
    if (!why_not) {
      leave_out_lines_on_one_cpu(before_, after_);
      leave_out_lines_on_one_cpu(after_, before_);
      matches = match(before_.lines, after_.lines, noise, {true});
    } else if (!before_.lines.empty() || !after_.lines.empty()) {
      warnings_.push_back(
          {"cannot_judge", table::Severity::kWarning,
           fmt::format("contended lines are not compared. {}: {}", unjudged.name, *why_not)});
    }
    if (matches.empty() && options_.for_people) {
      return;
    }
    table::Table table = change_table(matches, {{"object", "Object", table::Fit::kSymbol}}, style_,
                                      options_, noise, true);
    table.key = "lines";
    table.title = "Contended cache lines: all that their accesses cost";
    result_.document.tables.push_back(std::move(table));
    judge_rows(matches, "contention on ");
  }

  void judge_rows(std::span<const Match> matches, std::string_view prefix) {
    const std::optional<double>& limit = options_.fail_row_above;
    for (const Match& match : matches) {
      const Difference& change = match.change;
      if (!limit && change.verdict() != Trend::kWorse) {
        continue;
      }
      const std::string grew =
          fmt::format("{}{} grew by {}", prefix, name_text(match.either()), amount(change.growth));
      const double percent = percent_of_total(change.growth - change.noise);
      if (limit && percent > 100 * *limit) {
        result_.failures.push_back(fmt::format(
            "{}, which is {:.1f}% of the earlier total beyond the noise; the limit is {:g}%", grew,
            percent, 100 * *limit));
        continue;
      }
      if (change.verdict() == Trend::kWorse) {
        grown_rows_.push_back(grew);
      }
      has_open_rows_ |=
          limit && percent_of_total(change.growth + change.noise) > 100 * (*limit + kLimitMargin);
    }
  }

  // An assumed noise may be too small, so it is taken off the growth first. A measured one is a
  // confidence interval, and has only to show that the growth is real.
  void judge_total() {
    if (!options_.fail_above) {
      return;
    }
    const RecordingCosts& earlier = reading_.deciding()[0];
    if (earlier.unit != CostUnit::kNanoseconds) {
      warnings_.push_back(
          {"no_cpu_time", table::Severity::kWarning,
           fmt::format("--fail-above judges {} and misses any other slowdown, since "
                       "a recording has no clock samples; memprof record takes them",
                       words_for(earlier.unit).phrase)});
    }
    const Difference change = total_change(reading_, options_, runs_);
    const double limit = *options_.fail_above;
    const bool is_measured = runs_ != nullptr;
    if (!exceeds(change, is_measured ? limit : limit + change.noise)) {
      return;
    }
    std::vector<std::string> lines{fmt::format(
        "the total grew by {} {}, which is {:.1f}% {}; the limit is {:g}%",
        amount_text(change.growth * static_cast<double>(earlier.total.estimate.sum), earlier.unit),
        words_for(earlier.unit).phrase, 100 * change.growth,
        is_measured ? fmt::format("against noise of {:.1f}%", 100 * change.noise)
                    : fmt::format("and still {:.1f}% with the noise taken off",
                                  100 * (change.growth - change.noise)),
        100 * limit)};
    if (grown_rows_.empty() && result_.failures.empty()) {
      lines.emplace_back("no one row grew beyond its own noise");
    }
    grown_rows_.resize(std::min(grown_rows_.size(), kGrownRowsNamed));
    std::ranges::move(grown_rows_, std::back_inserter(lines));
    result_.failures.insert(result_.failures.begin(), lines.begin(), lines.end());
  }

  void add_warnings() {
    const auto& [old_unmatched, new_unmatched] = reading_.unmatched;
    // What an edit has only renamed would pass for gone, or for new.
    if (old_unmatched.size() != new_unmatched.size() && reading_.filter_changes_with_edits) {
      throw Error(
          (old_unmatched.size() > new_unmatched.size() ? old_unmatched : new_unmatched)[0].text,
          "if an edit renamed it, give both names with --where; or compare by --sort alone");
    }
    for (const table::Caveats& more : {reading_.own_warnings[0], reading_.own_warnings[1],
                                       reading_.shared_warnings, old_unmatched, new_unmatched}) {
      std::ranges::copy(more, std::back_inserter(warnings_));
    }
    result_.warnings = caveats::texts_of(warnings_);
    result_.document.caveats = std::move(warnings_);
  }

  void add_notes() {
    std::vector<std::string>& notes = result_.document.notes;
    notes.emplace_back(words_.method);
    if (style_.has_old_wait || style_.has_new_wait) {
      notes.emplace_back(
          "Wait is the CPU time stalled on memory, before and after. It gets no verdict.");
    }
    if (runs_ == nullptr) {
      notes.push_back(
          fmt::format("Noise is three standard errors of sampling, with {:g}% for drift between "
                      "runs (--drift).",
                      100 * options_.drift));
    }
    if (!before_.total.inferred.empty() || !after_.total.inferred.empty()) {
      notes.emplace_back(
          "Time that only moved between a function's rows is noise too, where its level or address "
          "was inferred.");
    }
  }

  const Options& options_;
  Reading reading_;
  RecordingCosts& before_;
  RecordingCosts& after_;
  UnitWords words_;
  const PairedRuns* runs_;
  std::optional<PairedRuns> runs_of_rows_;
  Uncertainty uncertainty_;
  TableStyle style_;
  table::Caveats warnings_;
  std::vector<std::string> grown_rows_;  // that are not among the failures
  bool has_open_rows_ = false;
  Comparison result_;
};

}  // namespace

Difference total_change(const Reading& reading, const Options& options, const PairedRuns* runs) {
  const Difference change = between_totals(reading.deciding(), options, runs);
  const auto total = static_cast<double>(reading.deciding()[0].total.estimate.sum);
  return {.growth = change.growth / total, .noise = change.noise / total};
}

Judgement judge(Reading reading, const Options& options, const PairedRuns* runs,
                const BeforeAndAfter<std::string>& sources) {
  if (const RecordingCosts* const empty = reading.empty_side()) {
    throw no_samples_error(*empty);
  }
  return Comparer(std::move(reading), options, runs).run(sources);
}

}  // namespace memprof::diff
