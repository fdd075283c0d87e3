#include "agents/timer_fallback.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "kernel/running_tasks.h"
#include "memprof/abi/task_records.h"
#include "memprof/base/error.h"
#include "memprof/host/processes.h"
#include "raw_clock.h"

namespace memprof::capture {
namespace {

// Each thread that is attached to takes one for every CPU.
constexpr std::size_t kMostFallbackDescriptors = 16384;
// A process that ends sooner would get no tick, and to attach would slow a storm of them.
constexpr std::uint64_t kYoungestAttachedNs = 2'000'000;

std::optional<std::uint64_t> start_time_of(const backend::Machine& machine, pid_t pid) {
  const auto process = host::read_live_process(machine.pmus.paths(), pid);
  return process ? std::optional(process->start_time) : std::nullopt;
}

backend::EventPlan uninherited(backend::EventPlan plan) {
  plan.events.front().attr.inherit = false;
  return plan;
}

}  // namespace

TimerFallback::SharedRings::SharedRings(const TimerFallback& fallback)
    : events(fallback.kernel_, fallback.machine_, uninherited(fallback.plan_),
             Targets::launched(fallback.machine_.pmus.paths(), ::getpid())),
      mapped(map_rings(fallback.kernel_, fallback.machine_, events, fallback.ring_request_)) {}

TimerFallback::Attachment::Attachment(const TimerFallback& fallback, pid_t target)
    : pid(target),
      events(fallback.kernel_, fallback.machine_, fallback.plan_,
             Targets::attached(fallback.machine_.pmus.paths(), {pid}, {})),
      began(raw_clock_now()) {
  const auto& rings = fallback.rings_.value().mapped.rings;
  for (const EventDescriptor& descriptor : events.descriptors()) {
    std::ranges::find(rings, descriptor.cpu, &CpuRing::cpu)->take_output_of(descriptor.fd);
  }
  // Tracking starts before procfs is read, so that each mapping is in one or the other.
  events.enable_tracking();
  describe_process(fallback.machine_.pmus.paths(), pid,
                   {fallback.layout_, events.descriptors().front().id}, description);
}

TimerFallback::TimerFallback(host::PerfSyscalls& kernel, const backend::Machine& machine,
                             backend::PlannedEvent timer, const RingRequest& rings, pid_t command)
    : kernel_(kernel),
      machine_(machine),
      plan_{.events = {std::move(timer)}},
      layout_(plan_.events.front().attr),
      ring_request_(rings),
      command_start_time_(start_time_of(machine, command).value_or(UINT64_MAX)),
      clock_offset_ns_(time_namespace_offset(machine.pmus.paths())) {}

void TimerFallback::note_agent(std::uint32_t pid, std::uint64_t time) {
  if (Owner& owner = owners_[pid]; time >= owner.since) {
    owner = {.since = time};
  }
}

bool TimerFallback::take_over(std::uint32_t pid, std::uint64_t time, channel::UnsampledPart part) {
  const auto owner = owners_.find(pid);
  if (part == channel::UnsampledPart::kSomeThreads ||
      part == channel::UnsampledPart::kUnderInnerPid ||
      (owner != owners_.end() && owner->second.since > time)) {
    return false;
  }
  owners_.erase(pid);
  const std::uint64_t now = raw_clock_now();
  std::this_thread::sleep_for(
      std::chrono::nanoseconds(std::max(time + kYoungestAttachedNs, now) - now));
  Attachment* const attachment = attach(static_cast<pid_t>(pid), time);
  if (attachment != nullptr) {
    attachment->keeps_program = part == channel::UnsampledPart::kRestOfProgram;
  }
  return attachment != nullptr;
}

TimerFallback::Attachment* TimerFallback::attach(pid_t pid, std::uint64_t time) {
  // A recorded process can name any pid. One that is older than the command is none of its own.
  if (start_time_of(machine_, pid) < command_start_time_ ||
      by_event_id_.size() >= kMostFallbackDescriptors) {
    return nullptr;
  }
  try {
    if (!rings_) {
      rings_.emplace(*this);
    }
    Attachment& attachment = attachments_.emplace_back(*this, pid);
    for (const EventDescriptor& descriptor : attachment.events.descriptors()) {
      by_event_id_[descriptor.id] = &attachment;
    }
    owners_[static_cast<std::uint32_t>(pid)] = {&attachment, time};
    return &attachment;
  } catch (const Error&) {
    return nullptr;
  }
}

// Those that are found may fork before they are attached to, so it then searches again.
void TimerFallback::attach_to_earlier_children(ByteBuffer& out) {
  constexpr int kMostSearches = 4;
  std::size_t searched = 0;
  for (int search = 0; search < kMostSearches && searched != attachments_.size(); ++search) {
    searched = attachments_.size();
    std::vector<pid_t> parents;
    for (const Attachment& attachment : attachments_) {
      if (attachment.rounds_to_search > 0) {
        parents.push_back(attachment.pid);
      }
    }
    if (parents.empty()) {
      return;
    }
    const auto children = host::read_descendants(machine_.pmus.paths(), parents);
    drain(out);  // It shows which of them have inherited an attachment.
    for (const host::LiveProcess& child : children) {
      if (!owners_.contains(static_cast<std::uint32_t>(child.pid))) {
        attach(child.pid, 0);
      }
    }
  }
}

std::vector<pollfd> TimerFallback::wake_fds() const {
  std::vector<pollfd> watched;
  if (rings_) {
    for (const CpuRing& ring : rings_->mapped.rings) {
      watched.push_back({.fd = ring.wake_fd(), .events = POLLIN});
    }
  }
  return watched;
}

// A descriptor hangs up once its thread, and all that inherited it, have ended.
bool TimerFallback::has_hung_up(const Attachment& attachment) const {
  return std::ranges::all_of(attachment.events.descriptors(), [&](const EventDescriptor& each) {
    pollfd watched{.fd = each.fd};
    return kernel_.poll({&watched, 1}, 0) == 1;
  });
}

void TimerFallback::forget(const Attachment& attachment) {
  for (const EventDescriptor& descriptor : attachment.events.descriptors()) {
    by_event_id_.erase(descriptor.id);
  }
  std::erase_if(owners_, [&](const auto& each) { return each.second.attachment == &attachment; });
}

void TimerFallback::drain(ByteBuffer& out) {
  if (rings_) {
    for (CpuRing& ring : rings_->mapped.rings) {
      ring.drain([&](abi::RecordView record) { translate(record, out); }, {});
    }
  }
}

// A search reads all of procfs, so in a storm of processes most are left for the end of the round.
void TimerFallback::catch_up(ByteBuffer& out) {
  constexpr std::uint64_t kRestPerSearch = 20;
  drain(out);
  if (const std::uint64_t began = raw_clock_now(); began >= next_search_at_) {
    attach_to_earlier_children(out);
    next_search_at_ = began + (raw_clock_now() - began) * kRestPerSearch;
  }
}

void TimerFallback::end_round(ByteBuffer& out) {
  attach_to_earlier_children(out);
  std::list<Attachment> ended;
  for (auto next = attachments_.begin(); next != attachments_.end();) {
    const auto attachment = next++;
    attachment->rounds_to_search = std::max(attachment->rounds_to_search - 1, 0);
    // By now an exec that failed has been taken back, and the process is its agent's again.
    abi::for_each_record(std::exchange(attachment->description, {}).bytes(),
                         [&](abi::RecordView record) { translate(record, out); });
    if (has_hung_up(*attachment)) {
      ended.splice(ended.end(), attachments_, attachment);
    }
  }
  drain(out);
  // Not before now, since any ring may have had their last ticks.
  for (const Attachment& attachment : ended) {
    forget(attachment);
  }
  for (const std::uint32_t pid : std::exchange(exited_, {})) {
    owners_.erase(pid);
  }
  was_sampling_ = is_sampling_;
}

bool TimerFallback::owns(const Attachment& attachment, std::uint32_t pid) {
  return owners_.try_emplace(pid, Owner{&attachment}).first->second.attachment == &attachment;
}

const TimerFallback::Attachment* TimerFallback::attachment_of(std::uint64_t event_id) const {
  const auto found = by_event_id_.find(event_id);
  return found != by_event_id_.end() ? found->second : nullptr;
}

void TimerFallback::translate(abi::RecordView record, ByteBuffer& out) {
  using enum abi::RecordType;
  if (record.type() == kSample) {
    abi::Sample sample;
    const Attachment* const from =
        layout_.decode(record, sample) ? attachment_of(sample.id) : nullptr;
    // The event runs during a delay too, since it reports the mappings.
    if (from != nullptr && was_sampling_ && owns(*from, sample.pid)) {
      sample.id = channel::kTimerEventId;
      sample.time += clock_offset_ns_;
      layout_.encode(out, sample, record.misc());
    }
    return;
  }
  abi::SampleId id = layout_.decode_trailer(record).value_or(abi::SampleId{});
  const Attachment* const from = attachment_of(std::exchange(id.id, channel::kTimerEventId));
  if (from == nullptr) {
    return;
  }
  id.time = id.time != 0 ? id.time + clock_offset_ns_ : from->began;
  if (const auto lost = record.type() == kLost ? abi::decode_lost(record) : std::nullopt) {
    abi::encode_lost(out, {.id = id.id, .count = lost->count}, layout_, id);
    return;
  }
  const auto task = record.type() == kFork ? abi::decode_task(record) : std::nullopt;
  const bool would_start_again =
      from->keeps_program && task && task->synthesized && task->tid == task->pid;
  if (would_start_again || !owns(*from, id.pid)) {
    return;
  }
  abi::encode_record(out, record.type(), record.misc(), [&] {
    out.append(record.body().first(record.body().size() - layout_.trailer_size()));
    layout_.encode_trailer(out, id);
  });
  if (record.type() == kExit && id.pid == id.tid) {
    note_exit(id.pid);
  }
}

}  // namespace memprof::capture
