#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <iterator>
#include <ostream>
#include <utility>

#include <fmt/format.h>

#include "commands.h"
#include "diff_options.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "memprof/host/child_process.h"
#include "option_values.h"
#include "progress_line.h"
#include "runner.h"

namespace memprof::cli {
namespace {

constexpr std::uint64_t kMostFixedRuns = 1000;

// Those of `record` that make sense for a command whose recordings nobody sees.
constexpr auto kRecordFlags = std::to_array<std::string_view>(
    {"--backend", "--event", "--freq", "--count", "--ldlat", "-g", "--delay", "--mmap-pages",
     "--pmu-events", "--no-heap", "--all-allocations", "--no-inject", "--no-buildid-cache",
     "--quiet"});
// Those of `diff` that need ids which no run has yet.
constexpr auto kIdFilters = std::to_array<std::string_view>({"--pid", "--tid"});

bool is_among(const Option& option, std::span<const std::string_view> flags) {
  return std::ranges::count(flags, split(option.names, ',').back()) != 0;
}

// On a terminal it is one line that changes. A log gets a line for a pair, but one a second at
// most.
class RunProgress {
 public:
  RunProgress(const Context& context, std::optional<unsigned> runs, bool in_place, bool quiet)
      : context_(context), line_(context), runs_(runs), in_place_(in_place), quiet_(quiet) {}

  void starts(unsigned pair, std::size_t side) {
    // The recorder has its own line to print in the very first run.
    if (in_place_ && !quiet_ && (pair != 0 || side != 0)) {
      line_.show(fmt::format("{} {}{}", side_name(side), count_text(pair), standing_));
    }
  }

  void ends(unsigned pair, const diff::Series& series) {
    if (const auto standing = series.standing()) {
      standing_ = fmt::format("; so far {:+.1f}% against noise of {:.1f}%", 100 * standing->growth,
                              100 * standing->noise);
    }
    if (const auto now = std::chrono::steady_clock::now(); !in_place_ && !quiet_ && now >= due_) {
      due_ = now + std::chrono::seconds(1);
      context_.note(fmt::format("finished {}{}", count_text(pair), standing_));
    }
  }

  void end() { line_.end(); }

 private:
  std::string count_text(unsigned pair) const {
    return fmt::format("run {} of {}{}", pair + 1, runs_ ? "" : "at most ",
                       runs_.value_or(diff::Series::kMostPairs));
  }

  const Context& context_;
  ProgressLine line_;
  std::optional<unsigned> runs_;
  bool in_place_;
  bool quiet_;
  std::string standing_;
  std::chrono::steady_clock::time_point due_;
};

class CompareCommand : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "compare",
            .summary = "Record two commands in turn, and show what changed beyond the noise",
            .operands = "'OLD' 'NEW'",
            .examples =
                "  memprof compare './old input' './new input'\n"
                "  memprof compare --fail-above 5 main/bench branch/bench",
            .reads_files = true};
  }

  std::vector<Option> options() override {
    std::vector<Option> all = diff_.options(
        {{"-r,--runs", "N",
          fmt::format("Run each N times; by default {} to {}, as the noise requires",
                      diff::Series::kFewestPairs, diff::Series::kMostPairs),
          [this](const std::string& text) {
            runs_ = static_cast<unsigned>(parse_number("--runs", text, 1, kMostFixedRuns));
          }},
         flag_option("--show-output", "Send the commands' output to standard error",
                     shows_output_)});
    std::erase_if(all, [](const Option& option) { return is_among(option, kIdFilters); });
    std::ranges::copy_if(record_.declare(), std::back_inserter(all),
                         [](const Option& option) { return is_among(option, kRecordFlags); });
    return all;
  }

  int run(const std::vector<std::string>& operands, Context& context) override {
    if (operands.size() != 2 || trim(operands[0]).empty() || trim(operands[1]).empty()) {
      throw UsageError(
          "compare takes two commands",
          "quote each with its arguments: memprof compare './old input' './new input'");
    }
    diff_.complete();
    diff_.analysis.check_paths();
    diff_.analysis.output.check_writable();

    const std::array lines{operands[0], operands[1]};
    diff::Series series(diff_.view, lines, runs_);
    if (const auto stop = run_series(lines, series, context)) {
      context.note("stopped before there was a verdict");
      context.was_interrupted = stop->number == SIGINT;
      return host::kExitSignalBase + stop->number;
    }
    return diff_.write(series.result(), context);
  }

 private:
  // Gives the signal that stopped it, if any did.
  std::optional<host::StopSignal> run_series(const std::array<std::string, 2>& lines,
                                             diff::Series& series, Context& context) const {
    Runner runner(record_, lines, shows_output_, context);
    RunProgress progress(context, runs_, context.err_is_terminal && !shows_output_, record_.quiet);
    try {
      for (unsigned pair = 0;
           !series.is_complete() && add_pair(pair, runner, series, progress, context); ++pair) {
        progress.ends(pair, series);
      }
    } catch (const Error&) {
      progress.end();
      for (const std::string& line : runner.last_words()) {
        context.err << printable(line) << '\n';
      }
      throw;
    }
    progress.end();
    if (runner.survivors()) {
      context.warn(*runner.survivors());
    }
    return runner.stop();
  }

  // The order is OLD NEW, NEW OLD and so on. A steady drift then cancels, and so does any gain from
  // going second. Gives false if it was stopped.
  bool add_pair(unsigned pair, Runner& runner, diff::Series& series, RunProgress& progress,
                const Context& context) const {
    std::array<std::uint64_t, 2> elapsed_ns{};
    for (const std::size_t side : {pair % 2, 1 - pair % 2}) {
      progress.starts(pair, side);
      const auto elapsed = runner.record(side);
      if (!elapsed) {
        return false;
      }
      elapsed_ns.at(side) = static_cast<std::uint64_t>(elapsed->count());
    }
    ComparedRecording before(diff_.reading(runner.recording(0)), context);
    ComparedRecording after(diff_.reading(runner.recording(1)), context);
    series.add({before.query, elapsed_ns[0]}, {after.query, elapsed_ns[1]});
    return true;
  }

  DiffOptions diff_;
  RecordOptions record_;
  std::optional<unsigned> runs_;
  bool shows_output_ = false;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace memprof::cli
