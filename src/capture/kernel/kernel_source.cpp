#include "kernel/kernel_source.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "memprof/abi/task_records.h"
#include "memprof/decode/spe_metadata.h"

namespace memprof::capture {
namespace {

RecordOrigin tracking_origin(const OpenEvents& events) {
  const auto descriptors = events.descriptors();
  const auto tracker = std::ranges::find_if(descriptors, &EventDescriptor::tracks);
  const EventDescriptor& origin = tracker != descriptors.end() ? *tracker : descriptors.front();
  return {.layout = abi::SampleLayout(events.plan().events[origin.event].attr), .id = origin.id};
}

bool samples_kernel_code(const backend::EventPlan& plan) {
  return plan.only_mode != abi::CpuMode::kUser &&
         std::ranges::any_of(plan.events, [](const backend::PlannedEvent& event) {
           return event.role != backend::EventRole::kTracks && !event.attr.exclude_kernel;
         });
}

}  // namespace

KernelSource::KernelSource(host::PerfSyscalls& kernel, const backend::Machine& machine,
                           backend::EventPlan plan, const Targets& targets,
                           const RingRequest& rings)
    : paths_(machine.pmus.paths()),
      targets_(targets),
      events_(kernel, machine, std::move(plan), targets),
      mapped_(map_rings(kernel, machine, events_, rings)),
      origin_(tracking_origin(events_)) {
  // A trace that names no thread is taken for this one's, until the first switch record.
  if (const auto sites = targets.sites(); sites.size() == 1) {
    traced_tid_ = static_cast<std::uint32_t>(sites.front().tid);
  }
}

void KernelSource::describe(SourceDescription& description, std::vector<std::string>& notes) {
  notes.insert(notes.end(), mapped_.notes.begin(), mapped_.notes.end());
  for (const EventDescriptor& descriptor : events_.descriptors()) {
    description.events[descriptor.event].ids.push_back(descriptor.id);
  }
  const auto ring = std::ranges::find_if(mapped_.rings, &CpuRing::traces);
  if (ring == mapped_.rings.end()) {
    return;
  }
  description.trace_clock = ring->time_conversion();
  if (description.trace_clock) {
    abi::encode_time_conversion(description.trace_records, *description.trace_clock);
  } else {
    notes.emplace_back(
        "this kernel does not relate the trace's clock to its own, so samples may be given to the "
        "wrong thread or mapping");
  }
  const std::uint32_t pmu_type = plan().find(backend::EventRole::kSpeTrace)->attr.type;
  abi::encode_auxtrace_info(description.trace_records, decode::spe_auxtrace_info(pmu_type, true));
}

void KernelSource::start(const SourceVisitor& visitor, std::vector<std::string>& notes) {
  ByteBuffer records;
  if (samples_kernel_code(plan()) && !describe_kernel(paths_, origin_, records)) {
    notes.emplace_back(
        "kernel code will have no names: its addresses are hidden (see kernel.kptr_restrict)");
  }
  visitor.on_records(records.bytes());

  // Tracking starts before procfs is read, so that each mapping is in one or the other.
  events_.enable_tracking();
  std::vector<pid_t> hidden;
  for (const pid_t pid : targets_.running_processes()) {
    records.clear();
    if (!describe_process(paths_, pid, origin_, records)) {
      hidden.push_back(pid);
    }
    visitor.on_records(records.bytes());
    drain(visitor);  // a large machine has more processes than its rings have time for
  }
  if (!hidden.empty()) {
    notes.push_back(hidden_mappings_note(paths_, hidden, ::geteuid() == 0));
  }
}

void KernelSource::set_sampling(bool sampling) {
  is_sampling_ = sampling;
  if (sampling) {
    events_.enable_sampling();
  } else {
    events_.disable();
  }
}

std::vector<pollfd> KernelSource::wake_fds() const {
  std::vector<pollfd> watched;
  watched.reserve(mapped_.rings.size());
  for (const CpuRing& ring : mapped_.rings) {
    watched.push_back({.fd = ring.wake_fd(), .events = POLLIN});
  }
  return watched;
}

bool KernelSource::note_polled(std::span<const pollfd> polled) {
  for (std::size_t index = 0; index < mapped_.rings.size(); ++index) {
    if ((polled[index].revents & (POLLHUP | POLLERR)) != 0) {
      mapped_.rings[index].note_hang_up();
    }
  }
  return true;
}

bool KernelSource::has_hung_up() const {
  return std::ranges::all_of(mapped_.rings, [](const CpuRing& ring) { return ring.wake_fd() < 0; });
}

void KernelSource::flush_traces() {
  if (is_sampling_) {
    std::ranges::for_each(mapped_.rings, &CpuRing::restart_trace);
  }
}

void KernelSource::drain(const SourceVisitor& visitor) {
  for (std::uint32_t index = 0; index < mapped_.rings.size(); ++index) {
    CpuRing& ring = mapped_.rings[index];
    ring.drain(visitor.on_record, [&](std::uint64_t offset, RingBytes bytes) {
      visitor.on_trace({.offset = offset, .buffer = index, .tid = traced_tid_, .cpu = ring.cpu()},
                       bytes);
    });
  }
  if (is_sampling_) {
    std::ranges::for_each(mapped_.rings, &CpuRing::restart_stopped_trace);
  }
}

// The kernel reports a loss only when the next record fits, so the last one has to be asked for.
void KernelSource::report_last_losses(const perfdata::Losses& counted, std::uint64_t newest_time,
                                      const SourceVisitor& visitor) {
  const std::uint64_t lost = plan().has_true_lost_count ? events_.read_lost() : 0;
  const std::uint64_t count = lost - std::min(lost, counted[perfdata::LossCause::kFullBuffer]);
  if (count == 0) {
    return;
  }
  ByteBuffer record;
  abi::SampleId trailer = origin_.trailer(abi::kAbsent, abi::kAbsent);
  if (std::ranges::any_of(mapped_.rings, &CpuRing::has_filled)) {
    abi::encode_lost(record, {.id = origin_.id, .count = count}, origin_.layout, trailer);
  } else {
    // Some kernels also count samples that they drop at a high rate, before any ring is tried.
    // With no time, the record would be taken for the total that perf writes at its end.
    trailer.time = std::max<std::uint64_t>(newest_time, 1);
    abi::encode_record(record, abi::RecordType::kLostSamples, 0, [&] {
      record.put(count);
      origin_.layout.encode_trailer(record, trailer);
    });
  }
  visitor.on_records(record.bytes());
}

void KernelSource::add_totals(RecordingTotals& totals) const {
  totals.ring_sizes = mapped_.sizes;
  totals.rings_shrunk = mapped_.shrunk;
}

}  // namespace memprof::capture
