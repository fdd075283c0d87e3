#include "memprof/capture/recorder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "memprof/base/error.h"
#include "memprof/capture/machine_features.h"
#include "memprof/channel/records.h"
#include "memprof/host/system_files.h"

namespace memprof::capture {
namespace {

using backend::EventRole;
using backend::PlannedEvent;

// The longest between rounds. It bounds what a killed recorder loses, and how long a mapped file
// or a sampled page has to go away before it is looked up.
constexpr std::chrono::milliseconds kRoundInterval{100};
// Rounds start out this short, so that a brief command is looked at while it runs.
constexpr std::chrono::milliseconds kFirstRoundInterval{10};

std::vector<perfdata::Event> events_in_file(const backend::EventPlan& plan,
                                            std::span<const EventDescriptor> descriptors) {
  std::vector<perfdata::Event> described;
  described.reserve(plan.events.size());
  for (const PlannedEvent& event : plan.events) {
    described.push_back({.name = event.name, .attr = attr_in_file(event)});
    if (plan.agent.probe) {
      described.back().ids = {event.role == EventRole::kBursts ? channel::kAccessEventId
                                                               : channel::kTickEventId};
    }
  }
  for (const EventDescriptor& descriptor : descriptors) {
    described[descriptor.event].ids.push_back(descriptor.id);
  }
  return described;
}

perfdata::CaptureSettings settings_of(const backend::EventPlan& plan, std::string target,
                                      const host::HostPaths& paths) {
  perfdata::CaptureSettings settings{
      .backend = plan.backend,
      .types = plan.types,
      .ldlat_cycles = plan.ldlat_cycles,
      .target = std::move(target),
      .boot_id = host::read_text(paths.proc() / "sys/kernel/random/boot_id").value_or(""),
      .ticks_per_burst = plan.agent.ticks_per_burst,
      .notes_stalls = plan.agent.probe};
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    if (const auto direction = plan.events[index].direction) {
      settings.directions[index] = *direction;
    }
  }
  return settings;
}

bool samples_kernel_code(const backend::EventPlan& plan) {
  return plan.only_mode != abi::CpuMode::kUser &&
         std::ranges::any_of(plan.events, [](const PlannedEvent& event) {
           return event.role != EventRole::kTracks && !event.attr.exclude_kernel;
         });
}

}  // namespace

Recorder::Recorder(host::PerfSyscalls& kernel, const backend::Machine& machine,
                   backend::EventPlan plan, Targets targets, const RecorderOptions& options,
                   const OutputFile& output, AgentSource* agents)
    : system_(kernel),
      paths_(machine.pmus.paths()),
      targets_(std::move(targets)),
      delay_(options.delay),
      plan_(std::move(plan)),
      agents_(agents) {
  if (!plan_.agent.probe) {
    kernel_.emplace(kernel, machine, plan_, targets_, options.rings);
    plan_ = kernel_->events().plan();
  }
  if (const auto command = targets_.launched_pid()) {
    descendants_.emplace(paths_, *command);
  }
  notes_ = plan_.notes;
  const std::vector<std::string>& size_notes = kernel_ ? kernel_->rings().notes : agents_->notes();
  notes_.insert(notes_.end(), size_notes.begin(), size_notes.end());
  begin_file(machine, options, output);
  if (kernel_) {
    describe_trace_and_kernel();
  }
}

void Recorder::begin_file(const backend::Machine& machine, const RecorderOptions& options,
                          const OutputFile& output) {
  const std::vector<perfdata::Event> events = events_in_file(
      plan_, kernel_ ? kernel_->events().descriptors() : std::span<const EventDescriptor>());
  perfdata::Features features = read_features(machine, plan_);
  features.recorder_version = options.version;
  features.command_line = options.command_line;
  perfdata::CaptureSettings settings = settings_of(plan_, options.target, paths_);
  if (agents_ != nullptr && agents_->calibration()) {
    settings.level_times = agents_->calibration()->times;
  }
  PageFinder pages(
      paths_, features.nodes.size() == 1 ? std::optional(features.nodes.front().id) : std::nullopt);
  writer_.emplace(output.fd(), output.name(),
                  perfdata::WriterOptions{.pipe = output.is_stream(), .compress = options.compress},
                  events, std::move(features), std::move(settings));
  stream_.emplace(plan_, events, paths_, std::move(pages), *writer_);
  stream_->track_heap(heap_.emplace(plan_, paths_,
                                    agents_ != nullptr ? &agents_->segment() : nullptr,
                                    kernel_ ? kernel_->trace_clock() : std::nullopt, *writer_));
}

void Recorder::describe_trace_and_kernel() {
  ByteBuffer records;
  kernel_->describe_trace(records, notes_);
  writer_->write_records(records.bytes());
  records.clear();
  if (samples_kernel_code(plan_) && !describe_kernel(paths_, kernel_->origin(), records)) {
    notes_.emplace_back(
        "kernel code will have no names: its addresses are hidden (see kernel.kptr_restrict)");
  }
  add_records(records.bytes());
}

// Tracking starts before procfs is read, so that each mapping is in one or the other.
void Recorder::start() {
  if (kernel_) {
    kernel_->events().enable_tracking();
    describe_what_is_running();
  }
  stream_->end_round();
  if (stream_->resolves_timer_samples()) {
    background_.emplace([this](Bytes records, std::span<const BackgroundRounds::Trace> traces) {
      add_records(records);
      for (const BackgroundRounds::Trace& trace : traces) {
        stream_->add_trace(trace.header, {.first = trace.bytes.bytes()});
      }
      stream_->end_round();
    });
  }
  started_at_ = Clock::now();
  sampling_due_at_ = started_at_ + delay_;
  enable_sampling_if_due();
}

void Recorder::describe_what_is_running() {
  ByteBuffer records;
  std::vector<pid_t> hidden;
  for (const pid_t pid : targets_.running_processes()) {
    records.clear();
    if (!describe_process(paths_, pid, kernel_->origin(), records)) {
      hidden.push_back(pid);
    }
    add_records(records.bytes());
    drain_sources();  // a large machine has more processes than its rings have time for
  }
  if (!hidden.empty()) {
    notes_.push_back(hidden_mappings_note(paths_, hidden, ::geteuid() == 0));
  }
}

void Recorder::add_records(Bytes records) {
  abi::for_each_record(records, [this](abi::RecordView record) { stream_->add(record); });
}

void Recorder::enable_sampling_if_due() {
  if (sampling_due_at_ && Clock::now() >= *sampling_due_at_) {
    sampling_due_at_.reset();
    kernel_ ? kernel_->events().enable_sampling() : agents_->set_sampling(true);
  }
}

bool Recorder::record_round(int interrupt_fd) {
  const bool had_hung_up = kernel_ && kernel_->all_hung_up();
  wait(interrupt_fd);
  enable_sampling_if_due();
  drain_sources();
  if (kernel_) {
    kernel_->restart_stopped_traces();
  }
  background_ ? background_->end_round() : stream_->end_round();
  if (had_hung_up && !cut_off_) {
    cut_off_ = targets_.any_is_intact();
  }
  // Descriptors hang up only when the targets' children have exited too, so procfs is asked as
  // well.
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
  std::vector<pollfd> watched = kernel_ ? kernel_->wake_fds() : std::vector<pollfd>();
  watched.push_back({.fd = interrupt_fd, .events = POLLIN});
  const int result = system_.poll(watched, static_cast<int>(timeout.count()));
  if (result < 0 && result != -EINTR) {
    throw Error("cannot wait for samples: " + errno_text(-result), "check free memory");
  }
  if (kernel_) {
    kernel_->note_hang_ups(watched);
  }
}

void Recorder::drain_sources() {
  const CpuRing::VisitRecord take_record = [this](abi::RecordView record) {
    if (descendants_) {
      descendants_->add_record(record);
    }
    background_ ? background_->add(record) : stream_->add(record);
  };
  if (kernel_) {
    kernel_->drain(take_record, [this](const abi::AuxtraceRecord& header, RingBytes bytes) {
      if (background_) {
        background_->add_trace(header, bytes);
      } else {
        stream_->add_trace(header, bytes);
      }
    });
  }
  if (agents_ != nullptr) {
    agents_->drain(take_record);
    follow_unsampled_processes();
  }
}

// A program that is spawned without the agent has no other record.
void Recorder::follow_unsampled_processes() {
  const auto& unsampled = agents_->totals().notes.unsampled;
  for (; descendants_ && unsampled_followed_ < unsampled.size(); ++unsampled_followed_) {
    descendants_->add_process(static_cast<pid_t>(unsampled[unsampled_followed_].pid));
  }
}

void Recorder::finish(perfdata::CommandRun command) {
  stream_->expect_end();
  kernel_ ? kernel_->events().disable() : agents_->set_sampling(false);
  // With the probe, a child reports its own fork, and may not have got that far.
  if (descendants_ && plan_.agent.probe) {
    descendants_->add_started_with(channel::kAddressVariable +
                                   ('=' + agents_->segment().address()));
  }
  drain_sources();
  if (background_) {
    background_->catch_up();
    background_.reset();
  }
  stream_->flush();
  if (kernel_) {
    ByteBuffer records;
    kernel_->describe_final_losses(*stream_, records);
    add_records(records.bytes());
  }
  // With fewer ticks, chance alone would leave much of the time without one.
  constexpr std::uint64_t kFewestTicksCompared = 100;
  if (!plan_.agent.probe || delay_.count() != 0 ||
      command.cpu_ns / kFewestTicksCompared < plan_.agent.tick_period_ns) {
    command.cpu_ns = 0;
  }
  if (delay_.count() != 0) {
    command.system_ns = 0;
  }
  stream_->finish(command);
}

RingUse Recorder::rings() const {
  return kernel_ ? RingUse{.sizes = kernel_->rings().sizes, .shrunk = kernel_->rings().shrunk}
                 : RingUse{.sizes = {.data = agents_->ring_bytes()}};
}

}  // namespace memprof::capture
