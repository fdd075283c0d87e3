#include "memprof/capture/recorder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "memprof/abi/task_records.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "memprof/capture/machine_features.h"
#include "memprof/decode/spe_metadata.h"
#include "memprof/host/system_files.h"

namespace memprof::capture {
namespace {

using backend::PlannedEvent;
using backend::Role;

// The longest between rounds. It bounds what a killed recorder loses, and how long a mapped file
// or a sampled page has to go away before it is looked up.
constexpr std::chrono::milliseconds kRoundInterval{100};
// Rounds start out this short, so that a brief command is looked at while it runs.
constexpr std::chrono::milliseconds kFirstRoundInterval{10};

RecordOrigin tracking_origin(const OpenEvents& events) {
  const auto descriptors = events.descriptors();
  const auto tracker = std::ranges::find_if(descriptors, &EventDescriptor::tracks);
  const EventDescriptor& origin = tracker != descriptors.end() ? *tracker : descriptors.front();
  return {.layout = abi::SampleLayout(events.plan().events[origin.event].attr), .id = origin.id};
}

std::vector<perfdata::Event> events_in_file(const OpenEvents& events) {
  std::vector<perfdata::Event> described;
  for (const PlannedEvent& event : events.plan().events) {
    described.push_back({.name = event.name, .attr = attr_in_file(event)});
  }
  for (const EventDescriptor& descriptor : events.descriptors()) {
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
      .boot_id = host::read_text(paths.proc() / "sys/kernel/random/boot_id").value_or("")};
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
           return event.role != Role::kTracks && !event.attr.exclude_kernel;
         });
}

}  // namespace

Recorder::Recorder(host::PerfSyscalls& kernel, const backend::Machine& machine,
                   backend::EventPlan plan, Targets targets, const RecorderOptions& options,
                   const OutputFile& output)
    : kernel_(kernel),
      paths_(machine.pmus.paths()),
      targets_(std::move(targets)),
      delay_(options.delay),
      events_(kernel, machine, std::move(plan), targets_),
      mapped_(map_rings(kernel, machine, events_, options.rings)),
      origin_(tracking_origin(events_)),
      notes_(events_.plan().notes) {
  notes_.insert(notes_.end(), mapped_.notes.begin(), mapped_.notes.end());
  begin_file(machine, options, output);
  describe_trace();
  if (samples_kernel_code(events_.plan())) {
    ByteBuffer records;
    if (!describe_kernel(paths_, origin_, records)) {
      notes_.emplace_back(
          "kernel code will have no names: its addresses are hidden (see kernel.kptr_restrict)");
    }
    add_records(records.bytes());
  }
}

void Recorder::begin_file(const backend::Machine& machine, const RecorderOptions& options,
                          const OutputFile& output) {
  const std::vector<perfdata::Event> events = events_in_file(events_);
  perfdata::Features features = read_features(machine, plan());
  features.recorder_version = options.version;
  features.command_line = options.command_line;
  PageFinder pages(
      paths_, features.nodes.size() == 1 ? std::optional(features.nodes.front().id) : std::nullopt);
  writer_.emplace(output.fd(), output.name(),
                  perfdata::WriterOptions{.pipe = output.is_stream(), .compress = options.compress},
                  events, std::move(features), settings_of(plan(), options.target, paths_));
  stream_.emplace(plan(), events, paths_, std::move(pages), *writer_);
}

void Recorder::describe_trace() {
  const auto event = std::ranges::find(plan().events, Role::kSpeTrace, &PlannedEvent::role);
  const auto ring = std::ranges::find_if(mapped_.rings, &CpuRing::traces);
  if (event == plan().events.end() || ring == mapped_.rings.end()) {
    return;
  }
  ByteBuffer records;
  if (const auto conversion = ring->time_conversion()) {
    abi::encode_time_conversion(records, *conversion);
  } else {
    notes_.emplace_back(
        "this kernel does not relate the trace's clock to its own, so samples may be given to the "
        "wrong thread or mapping");
  }
  abi::encode_auxtrace_info(records, decode::spe_auxtrace_info(event->attr.type, true));
  writer_->write_records(records.bytes());
  // A trace that names no thread is taken for this one's, until the first switch record.
  if (const auto sites = targets_.sites(); sites.size() == 1) {
    traced_tid_ = static_cast<std::uint32_t>(sites.front().tid);
  }
}

// Tracking starts before procfs is read, so that each mapping is in one or the other.
void Recorder::start() {
  events_.enable_tracking();
  describe_what_is_running();
  stream_->end_round();
  if (stream_->resolves_timer_samples()) {
    background_.emplace([this](Bytes records) {
      add_records(records);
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
    if (!describe_process(paths_, pid, origin_, records)) {
      hidden.push_back(pid);
    }
    add_records(records.bytes());
    drain_rings();  // a large machine has more processes than its rings have time for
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
    events_.enable_sampling();
  }
}

bool Recorder::record_round(int interrupt_fd) {
  const bool had_hung_up = all_hung_up();
  wait(interrupt_fd);
  enable_sampling_if_due();
  drain_rings();
  std::ranges::for_each(mapped_.rings, &CpuRing::restart_stopped_trace);
  background_ ? background_->end_round() : stream_->end_round();
  if (had_hung_up && !cut_off_) {
    cut_off_ = targets_.any_is_intact();
  }
  // Descriptors hang up only when the targets' children have exited too, so procfs is asked as
  // well.
  return !targets_.is_attached() || !(had_hung_up || targets_.have_exited());
}

bool Recorder::all_hung_up() const {
  return std::ranges::all_of(mapped_.rings, [](const CpuRing& ring) { return ring.wake_fd() < 0; });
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
  std::vector<pollfd> watched;
  watched.reserve(mapped_.rings.size() + 1);
  for (const CpuRing& ring : mapped_.rings) {
    watched.push_back({.fd = ring.wake_fd(), .events = POLLIN});
  }
  watched.push_back({.fd = interrupt_fd, .events = POLLIN});
  const int result = kernel_.poll(watched, static_cast<int>(timeout.count()));
  if (result < 0 && result != -EINTR) {
    throw Error("cannot wait for samples: " + errno_text(-result), "check free memory");
  }
  for (std::size_t index = 0; index < mapped_.rings.size(); ++index) {
    if ((watched[index].revents & (POLLHUP | POLLERR)) != 0) {
      mapped_.rings[index].note_hang_up();
    }
  }
}

void Recorder::drain_rings() {
  const CpuRing::VisitRecord take_record = [this](abi::RecordView record) {
    background_ ? background_->add(record) : stream_->add(record);
  };
  for (std::uint32_t index = 0; index < mapped_.rings.size(); ++index) {
    CpuRing& ring = mapped_.rings[index];
    ring.drain(take_record, [&](std::uint64_t offset, RingBytes bytes) {
      stream_->add_trace({.offset = offset, .buffer = index, .tid = traced_tid_, .cpu = ring.cpu()},
                         bytes);
    });
  }
}

void Recorder::finish() {
  stream_->expect_end();
  events_.disable();
  drain_rings();
  if (background_) {
    background_->catch_up();
    background_.reset();
  }
  stream_->flush();
  add_final_losses();
  stream_->finish();
}

// The kernel reports a loss only when the next record fits, so the last one has to be asked for.
// On Power that count also holds samples of no known type, which no full ring caused.
void Recorder::add_final_losses() {
  const std::uint64_t lost = plan().backend == "power" ? 0 : events_.read_lost();
  if (lost <= totals().lost) {
    return;
  }
  const std::uint64_t count = lost - totals().lost;
  abi::SampleId trailer = origin_.trailer(abi::kAbsent, abi::kAbsent);
  ByteBuffer record;
  if (std::ranges::any_of(mapped_.rings, &CpuRing::has_filled)) {
    abi::encode_lost(record, {.id = origin_.id, .count = count}, origin_.layout, trailer);
  } else {
    // Some kernels also count samples that they drop at a high rate, before any ring is tried.
    // With no time, the record would be taken for the total that perf writes at its end.
    trailer.time = std::max<std::uint64_t>(stream_->newest_time(), 1);
    abi::encode_record(record, abi::RecordType::kLostSamples, 0, [&] {
      record.put(count);
      origin_.layout.encode_trailer(record, trailer);
    });
  }
  add_records(record.bytes());
}

}  // namespace memprof::capture
