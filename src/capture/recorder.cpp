#include "memprof/capture/recorder.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "agents/agent_source.h"
#include "kernel/kernel_source.h"
#include "memprof/base/error.h"
#include "memprof/base/invariant.h"
#include "memprof/host/system_files.h"
#include "output/machine_features.h"
#include "raw_clock.h"
#include "stream/background_rounds.h"
#include "stream/record_stream.h"

namespace memprof::capture {
namespace {

// The longest between rounds. It bounds what a killed recorder loses, and how long a mapped file
// or a sampled page has to go away before it is looked up.
constexpr std::chrono::milliseconds kRoundInterval{100};
// Rounds start out this short, so that a brief command is looked at while it runs.
constexpr std::chrono::milliseconds kFirstRoundInterval{10};

perfdata::CaptureSettings settings_of(const backend::EventPlan& plan, std::string target,
                                      const host::HostPaths& paths) {
  perfdata::CaptureSettings settings{
      .backend = plan.backend,
      .types = plan.types,
      .ldlat_cycles = plan.ldlat_cycles,
      .target = std::move(target),
      .boot_id = host::read_text(paths.proc() / "sys/kernel/random/boot_id").value_or(""),
      .ticks_per_burst = plan.agent.ticks_per_burst,
      .notes_stalls = plan.agent.probe,
      .began = read_clocks()};
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    if (const auto direction = plan.events[index].direction) {
      settings.directions[index] = *direction;
    }
  }
  return settings;
}

// The probe's agents take the samples themselves. For any other plan the kernel does, and `plan`
// becomes what could be opened.
std::vector<std::shared_ptr<SampleSource>> open_sources(
    backend::EventPlan& plan, host::PerfSyscalls& kernel, const backend::Machine& machine,
    const Targets& targets, const RingRequest& rings, std::shared_ptr<AgentSource> agents) {
  invariant((agents != nullptr) == !plan.agent.path.empty());
  std::vector<std::shared_ptr<SampleSource>> sources;
  if (!plan.agent.probe) {
    const auto events = std::make_shared<KernelSource>(kernel, machine, plan, targets, rings);
    plan = events->plan();
    sources.push_back(events);
  } else {
    agents->fall_back_on(kernel, machine, plan.agent.timer.value(), targets.launched_pid().value());
  }
  if (agents) {
    sources.push_back(std::move(agents));
  }
  return sources;
}

}  // namespace

Recorder::Recorder(host::PerfSyscalls& kernel, const backend::Machine& machine,
                   backend::EventPlan plan, std::shared_ptr<AgentSource> agents, Targets targets,
                   const RecorderOptions& options, RecordSink& sink)
    : kernel_(kernel),
      targets_(std::move(targets)),
      delay_(options.delay),
      plan_(std::move(plan)),
      sources_(open_sources(plan_, kernel, machine, targets_, options.rings, std::move(agents))),
      notes_(plan_.notes),
      has_stacks_(plan_.copies_stacks()),
      is_live_(sink.live_span_ns().has_value()) {
  if (const auto command = targets_.launched_pid()) {
    descendants_.emplace(machine.pmus.paths(), *command);
  }
  begin_stream(machine, options, sink);
}

Recorder::~Recorder() = default;

void Recorder::begin_stream(const backend::Machine& machine, const RecorderOptions& options,
                            RecordSink& sink) {
  const host::HostPaths& paths = machine.pmus.paths();
  SourceDescription description;
  for (const backend::PlannedEvent& event : plan_.events) {
    description.events.push_back({.name = event.name, .attr = attr_in_file(event)});
  }
  for (const auto& source : sources_) {
    source->describe(description, notes_);
  }
  perfdata::Features features = read_features(machine, plan_);
  features.recorder_version = options.version;
  features.command_line = options.command_line;
  perfdata::CaptureSettings settings = settings_of(plan_, options.target, paths);
  settings.level_times = description.level_times;
  const auto only_node =
      features.nodes.size() == 1 ? std::optional(features.nodes.front().id) : std::nullopt;

  sink.begin(description.events, std::move(features), std::move(settings));
  sink.add_records(description.trace_records.bytes());
  stream_ = std::make_unique<RecordStream>(plan_, description, paths, only_node, sink);
  background_ = std::make_unique<BackgroundRounds>(
      [this](Bytes records, std::span<const BackgroundRounds::Trace> traces) {
        abi::for_each_record(records, [this](abi::RecordView record) { stream_->add(record); });
        for (const BackgroundRounds::Trace& trace : traces) {
          stream_->add_trace(trace.header, trace.bytes.bytes());
        }
        stream_->end_round();
      });
}

SourceVisitor Recorder::visitor() {
  const auto on_record = [this](abi::RecordView record) {
    if (descendants_) {
      descendants_->add_record(record);
    }
    background_->add(has_stacks_ ? stream_->trimmed(record, trimmed_) : record);
  };
  return {on_record, std::bind_front(&BackgroundRounds::add_trace, background_.get())};
}

void Recorder::start() {
  sampler().start(visitor(), notes_);
  background_->catch_up();
  started_at_ = Clock::now();
  sampling_due_at_ = started_at_ + delay_;
  enable_sampling_if_due();
}

void Recorder::enable_sampling_if_due() {
  if (sampling_due_at_ && Clock::now() >= *sampling_due_at_) {
    sampling_due_at_.reset();
    sampler().set_sampling(true);
  }
}

bool Recorder::record_round(int interrupt_fd) {
  const bool had_hung_up = sampler().has_hung_up();
  wait(interrupt_fd);
  enable_sampling_if_due();
  if (is_live_) {
    sampler().flush_traces();
  }
  drain_sources(false);
  background_->end_round();
  if (had_hung_up && !cut_off_) {
    cut_off_ = targets_.any_is_intact();
  }
  // Descriptors hang up only when the targets' children have exited, so procfs is asked too.
  return !targets_.is_attached() || !(had_hung_up || targets_.have_exited());
}

void Recorder::wait(int interrupt_fd) {
  auto timeout =
      std::clamp(std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - started_at_) / 4,
                 kFirstRoundInterval, kRoundInterval);
  if (sampling_due_at_) {
    timeout =
        std::clamp(std::chrono::ceil<std::chrono::milliseconds>(*sampling_due_at_ - Clock::now()),
                   std::chrono::milliseconds{0}, timeout);
  }
  for (const Clock::time_point end = Clock::now() + timeout;;) {
    std::vector<pollfd> watched = sampler().wake_fds();
    watched.push_back({.fd = interrupt_fd, .events = POLLIN});
    const int result = kernel_.poll(watched, static_cast<int>(timeout.count()));
    if (result < 0 && result != -EINTR) {
      throw Error("cannot wait for samples: " + errno_text(-result), "check free memory");
    }
    timeout = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now());
    if (sampler().note_polled(watched) || watched.back().revents != 0 || timeout.count() <= 0) {
      return;
    }
  }
}

void Recorder::drain_sources(bool is_last) {
  for (const auto& source : sources_) {
    source->drain(visitor());
    if (descendants_) {
      source->add_unannounced(*descendants_, is_last);
    }
  }
}

RecordingTotals Recorder::finish(perfdata::CommandRun command) {
  stream_->expect_end();
  sampler().set_sampling(false);
  drain_sources(true);
  background_->catch_up();
  stream_->flush();
  sampler().report_last_losses(stream_->losses(), stream_->newest_time(),
                               {std::bind_front(&RecordStream::add, stream_.get())});
  // With fewer ticks, chance alone would leave much of the time without one.
  constexpr std::uint64_t kFewestTicksCompared = 100;
  if (!plan_.agent.probe || delay_.count() != 0 ||
      command.cpu_ns / kFewestTicksCompared < plan_.agent.tick_period_ns) {
    command.cpu_ns = 0;
  }
  if (delay_.count() != 0) {
    command.system_ns = 0;
    command.user_ns.reset();
  }
  RecordingTotals totals = stream_->finish(command);
  for (const auto& source : sources_) {
    source->add_totals(totals);
  }
  totals.was_cut_off = cut_off_;
  totals.never_sampled = sampling_due_at_.has_value();
  return totals;
}

}  // namespace memprof::capture
