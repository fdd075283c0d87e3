#pragma once

#include <sys/types.h>

#include <cstdint>
#include <list>
#include <unordered_map>
#include <vector>

#include "kernel/kernel_source.h"
#include "memprof/channel/records.h"

namespace memprof::capture {

// Under the probe, samples with the kernel's timer each process that its agent cannot.
//
// The recorder attaches to such a process as soon as it reads the agent's notice, with all that the
// process has started and will start. Some of those may have agents that tick, and may be handed
// over later, so several sources can see one process. Each process therefore has one owner, and
// what the others report of it is dropped. The records that remain get the id kTimerEventId.
class TimerFallback {
 public:
  // `timer` is the plan's. The references must outlive this object.
  TimerFallback(host::PerfSyscalls& kernel, const backend::Machine& machine,
                backend::PlannedEvent timer, pid_t command);

  // What agents say of their own processes, in any order.
  void note_agent(std::uint32_t pid, std::uint64_t time);
  void note_exit(std::uint32_t pid) { exited_.push_back(pid); }
  // False if the process stays unsampled, as when it has ended or the kernel refuses.
  bool take_over(std::uint32_t pid, std::uint64_t time, channel::UnsampledReason reason,
                 channel::UnsampledPart part);

  void set_sampling(bool sampling) { is_sampling_ = sampling; }
  // After the agents' rings, which say who owns what.
  void drain(ByteBuffer& out);

 private:
  struct Attachment {
    Attachment(const TimerFallback& fallback, pid_t pid);

    Targets targets;
    KernelSource source;
    std::uint64_t began;
    std::uint32_t continued_pid = 0;  // runs the program that its agent had described
    ByteBuffer description;           // until the next drain
  };
  struct Owner {
    const Attachment* attachment = nullptr;  // null for the process's agent
    std::uint64_t since = 0;
  };

  bool descends_from_command(pid_t pid) const;
  bool has_hung_up(Attachment& attachment);
  bool owns(const Attachment& attachment, std::uint32_t pid);
  void translate(const Attachment& attachment, abi::RecordView record, ByteBuffer& out);

  host::PerfSyscalls& kernel_;
  const backend::Machine& machine_;
  backend::EventPlan plan_;
  abi::SampleLayout layout_;
  pid_t command_;
  std::uint64_t clock_offset_ns_;  // from the kernel's stamps to the agents'
  std::list<Attachment> attachments_;
  std::unordered_map<std::uint32_t, Owner> owners_;
  std::vector<std::uint32_t> exited_;
  bool is_sampling_ = false;
  bool was_sampling_ = false;  // at the last drain
};

}  // namespace memprof::capture
