#include "record_session.h"

#include <unistd.h>

#include <optional>
#include <utility>

#include <fmt/format.h>

#include "commands.h"
#include "memprof/backend/choice.h"
#include "memprof/capture/file_sink.h"
#include "memprof/capture/kept_binaries.h"
#include "memprof/capture/recorder.h"
#include "memprof/capture/unsampled_children.h"
#include "memprof/symbols/locate.h"
#include "record_summary.h"

namespace memprof::cli {
namespace {

// How long the command gets to end before memprof says that it is waiting for it.
constexpr std::chrono::seconds kQuietWait{1};

// Nothing for a command that is to be launched, as it has no pid yet.
std::optional<capture::Targets> running_targets(const RecordOptions& options,
                                                const host::HostPaths& paths) {
  if (options.request.target == backend::Target::kAttached) {
    return capture::Targets::attached(paths, options.pids, options.tids, options.children);
  }
  if (options.request.target == backend::Target::kCpuWide) {
    return capture::Targets::cpu_wide(paths);
  }
  return std::nullopt;
}

// The life of one recording and of its command. The order of members matters: opening a FIFO waits
// while Ctrl-C still ends memprof, and the command starts before the descriptor limit is raised.
class RecordSession {
 public:
  RecordSession(const RecordOptions& options, Context& context, capture::Preparation prepared,
                const Repetition* repetition)
      : options_(options),
        context_(context),
        prepared_(std::move(prepared)),
        output_(options.file),
        sink_(output_, options.compress),
        is_repetition_(repetition != nullptr),
        signals_(repetition != nullptr ? repetition->signals : own_signals_.emplace()) {
    host::StandardStreams streams;
    if (repetition != nullptr) {
      streams = repetition->streams;
    } else if (output_.is_standard_output()) {
      streams.output = STDERR_FILENO;
    }
    if (!options.command.empty()) {
      child_.emplace(options.command, signals_, streams, prepared_.variables);
    }
  }

  RecordedRun run(const backend::Machine& machine, std::optional<capture::Targets> targets) {
    if (!options_.pids.empty() && !options_.children) {
      unsampled_children_.emplace(context_.machine, options_.pids);
    }
    recorder_.emplace(
        context_.kernel, machine, std::move(prepared_.choice.plan), std::move(prepared_.agents),
        targets ? std::move(*targets) : capture::Targets::launched(context_.machine, child_->pid()),
        capture::RecorderOptions{.rings = options_.rings,
                                 .delay = options_.delay,
                                 .target = options_.target_text(),
                                 .version = "memprof " + memprof_version(),
                                 .command_line = context_.command_line},
        sink_);
    recorder_->start();
    if (const auto early = signals_.take()) {
      context_.was_interrupted = early->number == SIGINT;
      return {.status = host::kExitSignalBase + early->number};
    }
    if (child_) {
      child_->release();
    }
    std::vector<SummaryLine> summary;
    try {
      announce(prepared_.choice);
      if (const auto running = output_.publish()) {
        note("a recording that is still running made way, and is now " + *running);
      }
      summary = record();
    } catch (const std::exception& failure) {
      abandon(failure);
      throw;
    }
    stop_recording();
    if (is_repetition_) {
      summary.clear();
    }
    result_.status = conclude(summary);
    return result_;
  }

 private:
  // Agents that run on see the channel close, and stop.
  void stop_recording() { recorder_.reset(); }

  void note(const std::string& line) const {
    if (!options_.quiet) {
      context_.note(line);
    }
  }

  void say(const std::vector<std::string>& lines) const {
    for (const std::string& line : lines) {
      note(line);
    }
  }

  void announce(const backend::Choice& choice) const {
    const std::string_view stopping = child_ ? "" : "; press Ctrl-C to stop";
    if (options_.verbose) {
      say(choice.announcement);
      note(fmt::format("recording {}{}", options_.target_text(), stopping));
    } else {
      say(choice.obstacles);
      const bool refers = child_ && choice.doctor_says_more && choice.obstacles.empty();
      note(fmt::format("{}{}", choice.headline, refers ? "; see 'memprof doctor'" : stopping));
    }
    say(recorder_->notes());
  }

  perfdata::CommandRun command_run() {
    if (options_.request.target != backend::Target::kLaunched) {
      return {};
    }
    if (const auto status = child_->status()) {
      const std::chrono::nanoseconds cpu_time = child_->cpu_time();
      const std::chrono::nanoseconds system_time = child_->system_time();
      return {.status = static_cast<std::uint64_t>(*status),
              .cpu_ns = static_cast<std::uint64_t>(cpu_time.count()),
              .system_ns = static_cast<std::uint64_t>(system_time.count()),
              .user_ns = static_cast<std::uint64_t>((cpu_time - system_time).count())};
    }
    return {static_cast<std::uint64_t>(host::kExitSignalBase + stop_.value().number)};
  }

  std::vector<SummaryLine> record() {
    const auto start = std::chrono::steady_clock::now();
    bool targets_run = true;
    while (targets_run && !stop_ && !(child_ && child_->status())) {
      targets_run = recorder_->record_round(signals_.fd());
      stop_ = signals_.take();
      if (unsampled_children_) {
        unsampled_children_->watch();
      }
    }
    result_.elapsed = std::chrono::steady_clock::now() - start;
    const capture::RecordingTotals totals = recorder_->finish(command_run());
    if (options_.request.target == backend::Target::kLaunched && !options_.keeps_no_binaries) {
      copy_failure_ = capture::keep_binaries(totals.builds, symbols::default_kept_binaries(),
                                             capture::kMostKeptBytes,
                                             [this] { return signals_.has_stopped(); });
    }
    descendants_ = recorder_->descendants();
    const std::string first_name = output_.name();
    output_.settle();
    if (output_.name() != first_name) {
      context_.warn(fmt::format("{} was taken or moved meanwhile; this recording is {}", first_name,
                                output_.name()));
    }
    return record_summary(
        {recorder_->plan(), totals, output_, sink_.bytes_written(), options_.delay, result_.elapsed,
         unsampled_children_ ? unsampled_children_->busy() : FinishedRecording::BusyChildren()});
  }

  // Gives true if the command only set the duration, and was told that the time is up.
  bool tell_command() {
    if (stop_) {
      child_->pass_on(*stop_);
    } else if (options_.request.target != backend::Target::kLaunched && !child_->status()) {
      child_->pass_on({.number = SIGTERM});
      return true;
    }
    return false;
  }

  // For when the command has ended.
  void mention_survivors() {
    if (descendants_) {
      result_.survivors = descendants_->running();
    }
    if (!result_.survivors.empty() && !is_repetition_) {
      note(survivors_line(result_.survivors));
    }
  }

  int conclude(const std::vector<SummaryLine>& summary) {
    const bool cut_short = child_ && tell_command();
    const bool runs_on = child_ && !child_->wait_for(kQuietWait);
    if (child_ && !runs_on) {
      mention_survivors();
    }
    if (copy_failure_) {
      note(*copy_failure_);
    }
    for (const SummaryLine& line : summary) {
      if (line.kind == SummaryLine::Kind::kWarning) {
        context_.warn(line.text);
      } else if (line.kind == SummaryLine::Kind::kNote || options_.verbose) {
        note(line.text);
      }
    }
    if (runs_on) {
      note(fmt::format("waiting for {} (pid {}) to end", options_.command[0], child_->pid()));
      child_->wait();
      mention_survivors();
    }
    context_.was_interrupted = child_ && child_->was_interrupted();
    return child_ && !cut_short ? child_->wait() : 0;
  }

  // The recording has failed, which is no reason for the profiled program to.
  void abandon(const std::exception& failure) {
    stop_recording();
    if (const auto unfinished = output_.withdraw(); unfinished && !is_repetition_) {
      context_.note("to read what was recorded: " + report_command_for(*unfinished));
    }
    if (!child_) {
      return;
    }
    tell_command();
    if (!child_->wait_for(kQuietWait)) {
      context_.note(fmt::format("recording has stopped ({}); {} runs on", failure.what(),
                                options_.command[0]));
      child_->wait();
    }
  }

  const RecordOptions& options_;
  Context& context_;
  capture::Preparation prepared_;
  capture::OutputFile output_;
  capture::FileSink sink_;
  bool is_repetition_;
  std::optional<host::SignalWatch> own_signals_;
  host::SignalWatch& signals_;
  std::optional<host::ChildProcess> child_;
  std::optional<capture::Recorder> recorder_;
  std::optional<host::StopSignal> stop_;
  std::optional<capture::Descendants> descendants_;
  std::optional<capture::UnsampledChildren> unsampled_children_;
  std::optional<std::string> copy_failure_;
  RecordedRun result_;
};

}  // namespace

RecordedRun run_recording(const RecordOptions& options, Context& context,
                          const Repetition* repetition) {
  auto targets = running_targets(options, context.machine);
  backend::Machine machine = backend::read_machine(context.machine);
  options.table_folders.add_to(machine.pmus, context);
  machine.agent = backend::find_agent(context.machine, context.agent_path);
  const backend::Request request = options.request_for(machine);
  capture::Preparation prepared =
      capture::prepare_recording(machine, request, options.rings, context.kernel);
  if (auto advice =
          capture::advice_for_go(options.command, machine, request, prepared.choice.plan)) {
    prepared.choice.plan.notes.push_back(std::move(*advice));
  }
  return RecordSession(options, context, std::move(prepared), repetition)
      .run(machine, std::move(targets));
}

}  // namespace memprof::cli
