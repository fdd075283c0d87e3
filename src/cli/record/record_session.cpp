#include "record_session.h"

#include <utility>

#include <fmt/format.h>

#include "commands.h"
#include "memprof/backend/choice.h"

namespace memprof::cli {
namespace {

// How long the command gets to end before memprof says that it is waiting for it.
constexpr std::chrono::seconds kQuietWait{1};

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

}  // namespace

RecordingSetup set_up_recording(const RecordOptions& options, const Context& context) {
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
  return {std::move(targets), std::move(machine), std::move(prepared)};
}

RecordSession::RecordSession(const RecordOptions& options, Context& context, RecordingSetup setup,
                             host::SignalWatch& signals, host::ChildSetup streams)
    : options_(options), context_(context), setup_(std::move(setup)), signals_(signals) {
  if (!options.command.empty()) {
    child_.emplace(options.command, signals_, streams, setup_.prepared.variables);
  }
}

std::optional<int> RecordSession::start(capture::RecordSink& sink) {
  if (!options_.pids.empty() && !options_.children) {
    unsampled_children_.emplace(context_.machine, options_.pids);
  }
  recorder_.emplace(context_.kernel, setup_.machine, std::move(setup_.prepared.choice.plan),
                    std::move(setup_.prepared.agents),
                    setup_.targets ? std::move(*setup_.targets)
                                   : capture::Targets::launched(context_.machine, child_->pid()),
                    capture::RecorderOptions{.rings = options_.rings,
                                             .delay = options_.delay,
                                             .target = options_.target_text(),
                                             .version = "memprof " + memprof_version(),
                                             .command_line = context_.command_line},
                    sink);
  recorder_->start();
  if (const auto early = signals_.take()) {
    context_.was_interrupted = early->number == SIGINT;
    return host::kExitSignalBase + early->number;
  }
  if (child_) {
    child_->release();
  }
  started_at_ = std::chrono::steady_clock::now();
  return std::nullopt;
}

void RecordSession::note(const std::string& line) const {
  if (!options_.quiet) {
    context_.note(line);
  }
}

void RecordSession::say(const std::vector<std::string>& lines) const {
  for (const std::string& line : lines) {
    note(line);
  }
}

void RecordSession::announce() const {
  const backend::Choice& choice = setup_.prepared.choice;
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

bool RecordSession::record_round() {
  if (command_status()) {
    return false;
  }
  const bool targets_run = recorder_->record_round(signals_.fd());
  stop_ = signals_.take();
  if (unsampled_children_) {
    unsampled_children_->watch();
  }
  return targets_run && !stop_;
}

std::optional<pid_t> RecordSession::only_process() const {
  if (options_.request.target == backend::Target::kLaunched) {
    return child_->pid();
  }
  const bool is_alone = options_.pids.size() == 1 && options_.tids.empty() && !options_.children &&
                        !options_.request.cpus;
  return is_alone ? std::optional(options_.pids.front()) : std::nullopt;
}

void RecordSession::cut_short(int signal_number) {
  if (!command_status()) {
    stop_ = host::own_stop_signal(signal_number);
    is_cut_short_ = true;
  }
}

perfdata::CommandRun RecordSession::command_run() {
  if (options_.request.target != backend::Target::kLaunched || is_cut_short_) {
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
  return {.status = static_cast<std::uint64_t>(host::kExitSignalBase + stop_.value().number),
          .was_running = true};
}

FinishedRecording RecordSession::finish() {
  const auto elapsed = std::chrono::steady_clock::now() - started_at_;
  totals_ = recorder_->finish(command_run());
  plan_ = recorder_->plan();
  descendants_ = recorder_->descendants();
  return {plan_, totals_, options_.delay, elapsed,
          unsampled_children_ ? unsampled_children_->busy() : FinishedRecording::BusyChildren()};
}

void RecordSession::tell_command() {
  if (stop_) {
    // Whoever quits a view may not expect the command to end with it.
    if (is_cut_short_ && !child_->status()) {
      note(fmt::format("stopping {} (pid {}), which was still running", options_.command[0],
                       child_->pid()));
    }
    child_->pass_on(*stop_);
  } else if (options_.request.target != backend::Target::kLaunched && !child_->status()) {
    // It only set the duration, and the time is up.
    child_->pass_on({.number = SIGTERM});
    is_cut_short_ = true;
  }
}

// For when the command has ended.
void RecordSession::find_survivors(bool mentions_them) {
  if (descendants_) {
    survivors_ = descendants_->running();
  }
  if (!survivors_.empty() && mentions_them) {
    note(survivors_line(survivors_));
  }
}

int RecordSession::conclude(const std::vector<SummaryLine>& summary, bool mentions_survivors) {
  stop_recording();
  if (child_) {
    tell_command();
  }
  const bool runs_on = child_ && !child_->wait_for(kQuietWait);
  if (child_ && !runs_on) {
    find_survivors(mentions_survivors);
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
    find_survivors(mentions_survivors);
  }
  // A command that dies of memprof's own SIGINT must not end a shell's loop.
  context_.was_interrupted = child_ && !(is_cut_short_ && stop_) && child_->was_interrupted();
  return child_ && !is_cut_short_ ? child_->wait() : 0;
}

void RecordSession::abandon(const std::exception& failure) {
  stop_recording();
  if (!child_) {
    return;
  }
  tell_command();
  if (!child_->wait_for(kQuietWait)) {
    context_.note(
        fmt::format("recording has stopped ({}); {} runs on", failure.what(), options_.command[0]));
    child_->wait();
  }
}

}  // namespace memprof::cli
