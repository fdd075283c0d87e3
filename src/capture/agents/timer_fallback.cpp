#include "agents/timer_fallback.h"

#include <algorithm>
#include <utility>

#include "memprof/abi/task_records.h"
#include "memprof/base/error.h"
#include "memprof/host/processes.h"
#include "raw_clock.h"

namespace memprof::capture {
namespace {

// Each has a ring for every CPU, in memory that is locked.
constexpr std::size_t kMostAttachments = 64;
// Several rounds' worth of ticks and mappings. Copies of stacks need the usual size.
constexpr std::uint64_t kFallbackRingBytes = 128 << 10;

}  // namespace

TimerFallback::Attachment::Attachment(const TimerFallback& fallback, pid_t pid)
    : targets(Targets::attached(fallback.machine_.pmus.paths(), {pid}, {}, true)),
      source(fallback.kernel_, fallback.machine_, fallback.plan_, targets,
             fallback.plan_.copies_stacks() ? RingRequest{} : RingRequest{kFallbackRingBytes}),
      began(raw_clock_now()) {
  std::vector<std::string> ignored_notes;
  source.start({[this](abi::RecordView record) { description.append(record.bytes()); }},
               ignored_notes);
}

TimerFallback::TimerFallback(host::PerfSyscalls& kernel, const backend::Machine& machine,
                             backend::PlannedEvent timer, pid_t command)
    : kernel_(kernel),
      machine_(machine),
      plan_{.events = {std::move(timer)}},
      layout_(plan_.events.front().attr),
      command_(command),
      clock_offset_ns_(time_namespace_offset(machine.pmus.paths())) {}

void TimerFallback::note_agent(std::uint32_t pid, std::uint64_t time) {
  if (Owner& owner = owners_[pid]; time >= owner.since) {
    owner = {.since = time};
  }
}

// Any recorded process can name any pid, and the recorder may have more rights than it has.
bool TimerFallback::descends_from_command(pid_t pid) const {
  while (pid != command_ && pid > 1) {
    pid = host::read_live_process(machine_.pmus.paths(), pid)
              .value_or(host::LiveProcess{})
              .parent_pid;
  }
  return pid == command_;
}

bool TimerFallback::take_over(std::uint32_t pid, std::uint64_t time,
                              channel::UnsampledReason reason, channel::UnsampledPart part) {
  const auto owner = owners_.find(pid);
  if (part == channel::UnsampledPart::kSomeThreads ||
      reason == channel::UnsampledReason::kPidNamespace ||
      (owner != owners_.end() && owner->second.since > time)) {
    return false;
  }
  owners_.erase(pid);
  if (attachments_.size() == kMostAttachments || !descends_from_command(static_cast<pid_t>(pid))) {
    return false;
  }
  try {
    Attachment& attachment = attachments_.emplace_back(*this, static_cast<pid_t>(pid));
    attachment.continued_pid = part == channel::UnsampledPart::kRestOfProgram ? pid : 0;
    owners_[pid] = {&attachment, time};
    return true;
  } catch (const Error&) {
    return false;
  }
}

// A ring's descriptors hang up in turn, each once its task and all that inherited it have ended.
bool TimerFallback::has_hung_up(Attachment& attachment) {
  for (bool has_more = true; has_more;) {
    std::vector<pollfd> watched = attachment.source.wake_fds();
    kernel_.poll(watched, 0);
    attachment.source.note_polled(watched);
    has_more = std::ranges::any_of(
        watched, [](const pollfd& each) { return (each.revents & (POLLHUP | POLLERR)) != 0; });
  }
  return attachment.source.has_hung_up();
}

void TimerFallback::drain(ByteBuffer& out) {
  for (auto next = attachments_.begin(); next != attachments_.end();) {
    Attachment& attachment = *next;
    const bool is_over = has_hung_up(attachment);
    const SourceVisitor visitor{
        [&](abi::RecordView record) { translate(attachment, record, out); }};
    visitor.on_records(std::exchange(attachment.description, {}).bytes());
    attachment.source.drain(visitor);
    if (is_over) {
      std::erase_if(owners_, [&](const auto& each) { return each.second.attachment == &*next; });
    }
    next = is_over ? attachments_.erase(next) : std::next(next);
  }
  // Not before now, since any ring may have had their last ticks.
  for (const std::uint32_t pid : std::exchange(exited_, {})) {
    owners_.erase(pid);
  }
  was_sampling_ = is_sampling_;
}

bool TimerFallback::owns(const Attachment& attachment, std::uint32_t pid) {
  return owners_.try_emplace(pid, Owner{&attachment}).first->second.attachment == &attachment;
}

void TimerFallback::translate(const Attachment& attachment, abi::RecordView record,
                              ByteBuffer& out) {
  using enum abi::RecordType;
  if (record.type() == kSample) {
    // The event runs during a delay too, since it reports the mappings.
    if (abi::Sample sample;
        was_sampling_ && layout_.decode(record, sample) && owns(attachment, sample.pid)) {
      sample.id = channel::kTimerEventId;
      sample.time += clock_offset_ns_;
      layout_.encode(out, sample, record.misc());
    }
    return;
  }
  std::optional<abi::SampleId> id = layout_.decode_trailer(record);
  if (!id) {
    return;
  }
  id->id = channel::kTimerEventId;
  id->time = id->time != 0 ? id->time + clock_offset_ns_ : attachment.began;
  if (const auto lost = record.type() == kLost ? abi::decode_lost(record) : std::nullopt) {
    abi::encode_lost(out, {.id = id->id, .count = lost->count}, layout_, *id);
    return;
  }
  const auto task = record.type() == kFork ? abi::decode_task(record) : std::nullopt;
  const bool starts_again = task && task->synthesized && task->tid == attachment.continued_pid;
  if (starts_again || !owns(attachment, id->pid)) {
    return;
  }
  abi::encode_record(out, record.type(), record.misc(), [&] {
    out.append(record.body().first(record.body().size() - layout_.trailer_size()));
    layout_.encode_trailer(out, *id);
  });
  if (record.type() == kExit && id->pid == id->tid) {
    note_exit(id->pid);
  }
}

}  // namespace memprof::capture
