#include "memprof/capture/kernel_source.h"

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

}  // namespace

KernelSource::KernelSource(host::PerfSyscalls& kernel, const backend::Machine& machine,
                           backend::EventPlan plan, const Targets& targets,
                           const RingRequest& rings)
    : events_(kernel, machine, std::move(plan), targets),
      mapped_(map_rings(kernel, machine, events_, rings)),
      origin_(tracking_origin(events_)) {
  if (const auto ring = std::ranges::find_if(mapped_.rings, &CpuRing::traces);
      ring != mapped_.rings.end()) {
    trace_clock_ = ring->time_conversion();
  }
  // A trace that names no thread is taken for this one's, until the first switch record.
  if (const auto sites = targets.sites(); sites.size() == 1) {
    traced_tid_ = static_cast<std::uint32_t>(sites.front().tid);
  }
}

void KernelSource::describe_trace(ByteBuffer& out, std::vector<std::string>& notes) const {
  const backend::PlannedEvent* const event = events_.plan().find(backend::EventRole::kSpeTrace);
  if (event == nullptr || std::ranges::none_of(mapped_.rings, &CpuRing::traces)) {
    return;
  }
  if (trace_clock_) {
    abi::encode_time_conversion(out, *trace_clock_);
  } else {
    notes.emplace_back(
        "this kernel does not relate the trace's clock to its own, so samples may be given to the "
        "wrong thread or mapping");
  }
  abi::encode_auxtrace_info(out, decode::spe_auxtrace_info(event->attr.type, true));
}

std::vector<pollfd> KernelSource::wake_fds() const {
  std::vector<pollfd> watched;
  watched.reserve(mapped_.rings.size());
  for (const CpuRing& ring : mapped_.rings) {
    watched.push_back({.fd = ring.wake_fd(), .events = POLLIN});
  }
  return watched;
}

void KernelSource::note_hang_ups(std::span<const pollfd> polled) {
  for (std::size_t index = 0; index < mapped_.rings.size(); ++index) {
    if ((polled[index].revents & (POLLHUP | POLLERR)) != 0) {
      mapped_.rings[index].note_hang_up();
    }
  }
}

bool KernelSource::all_hung_up() const {
  return std::ranges::all_of(mapped_.rings, [](const CpuRing& ring) { return ring.wake_fd() < 0; });
}

void KernelSource::drain(const CpuRing::VisitRecord& visit, const VisitTrace& visit_trace) {
  for (std::uint32_t index = 0; index < mapped_.rings.size(); ++index) {
    CpuRing& ring = mapped_.rings[index];
    ring.drain(visit, [&](std::uint64_t offset, RingBytes bytes) {
      visit_trace({.offset = offset, .buffer = index, .tid = traced_tid_, .cpu = ring.cpu()},
                  bytes);
    });
  }
}

void KernelSource::restart_stopped_traces() {
  std::ranges::for_each(mapped_.rings, &CpuRing::restart_stopped_trace);
}

// The kernel reports a loss only when the next record fits, so the last one has to be asked for.
// On Power that count also holds samples of no known type, which no full ring caused.
void KernelSource::describe_final_losses(const RecordStream& stream, ByteBuffer& out) const {
  const std::uint64_t lost = events_.plan().backend == "power" ? 0 : events_.read_lost();
  if (lost <= stream.totals().lost) {
    return;
  }
  const std::uint64_t count = lost - stream.totals().lost;
  abi::SampleId trailer = origin_.trailer(abi::kAbsent, abi::kAbsent);
  if (std::ranges::any_of(mapped_.rings, &CpuRing::has_filled)) {
    abi::encode_lost(out, {.id = origin_.id, .count = count}, origin_.layout, trailer);
    return;
  }
  // Some kernels also count samples that they drop at a high rate, before any ring is tried.
  // With no time, the record would be taken for the total that perf writes at its end.
  trailer.time = std::max<std::uint64_t>(stream.newest_time(), 1);
  abi::encode_record(out, abi::RecordType::kLostSamples, 0, [&] {
    out.put(count);
    origin_.layout.encode_trailer(out, trailer);
  });
}

}  // namespace memprof::capture
