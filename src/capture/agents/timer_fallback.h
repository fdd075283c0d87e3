#pragma once

#include <poll.h>
#include <sys/types.h>

#include <cstdint>
#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "kernel/cpu_ring.h"
#include "kernel/open_events.h"
#include "memprof/channel/records.h"

namespace memprof::capture {

// Under the probe, samples with the kernel's timer each process that its agent cannot.
//
// The recorder attaches to such a process as soon as it reads the agent's notice, and so to all
// that the process will start. Some processes are then seen twice: by an attachment that they
// inherited, and by one of their own or by an agent that ticks. So each has one owner, and what the
// others report of it is dropped. The records that remain get the id kTimerEventId.
class TimerFallback {
 public:
  // `timer` is the plan's. The references must outlive this object.
  TimerFallback(host::PerfSyscalls& kernel, const backend::Machine& machine,
                backend::PlannedEvent timer, const RingRequest& rings, pid_t command);

  // What agents say of their own processes, in any order.
  void note_agent(std::uint32_t pid, std::uint64_t time);
  void note_exit(std::uint32_t pid) { exited_.push_back(pid); }
  // False if the process stays unsampled, as when it has ended or the kernel refuses.
  bool take_over(std::uint32_t pid, std::uint64_t time, channel::UnsampledPart part);

  void set_sampling(bool sampling) { is_sampling_ = sampling; }
  // For a ring that is half full.
  std::vector<pollfd> wake_fds() const;
  // Both come after the agents' rings, which say who owns what. The first is for a wake-up.
  void catch_up(ByteBuffer& out);
  void end_round(ByteBuffer& out);

 private:
  // All attachments write to these rings, since a storm of processes may come from any of them.
  // They belong to events on the recorder that are never enabled.
  struct SharedRings {
    explicit SharedRings(const TimerFallback& fallback);

    OpenEvents events;
    MappedRings mapped;
  };
  struct Attachment {
    Attachment(const TimerFallback& fallback, pid_t target);

    pid_t pid;
    OpenEvents events;
    std::uint64_t began;
    bool keeps_program = false;  // that its agent had described
    // For its children. One whose fork was under way has no event, and is not in procfs at once.
    int rounds_to_search = 2;
    ByteBuffer description;  // until the end of the round
  };
  struct Owner {
    const Attachment* attachment = nullptr;  // null for the process's agent
    std::uint64_t since = 0;
  };

  Attachment* attach(pid_t pid, std::uint64_t time);
  void attach_to_earlier_children(ByteBuffer& out);
  void drain(ByteBuffer& out);
  bool has_hung_up(const Attachment& attachment) const;
  void forget(const Attachment& attachment);
  bool owns(const Attachment& attachment, std::uint32_t pid);
  const Attachment* attachment_of(std::uint64_t event_id) const;
  void translate(abi::RecordView record, ByteBuffer& out);

  host::PerfSyscalls& kernel_;
  const backend::Machine& machine_;
  backend::EventPlan plan_;
  abi::SampleLayout layout_;
  RingRequest ring_request_;
  std::uint64_t command_start_time_;
  std::uint64_t clock_offset_ns_;  // from the kernel's stamps to the agents'
  std::optional<SharedRings> rings_;
  std::list<Attachment> attachments_;
  std::unordered_map<std::uint64_t, const Attachment*> by_event_id_;
  std::unordered_map<std::uint32_t, Owner> owners_;
  std::vector<std::uint32_t> exited_;
  std::uint64_t next_search_at_ = 0;
  bool is_sampling_ = false;
  bool was_sampling_ = false;  // as this round began
};

}  // namespace memprof::capture
