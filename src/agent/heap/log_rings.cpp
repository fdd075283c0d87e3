#include "heap/log_rings.h"

#include <sys/mman.h>

#include "heap/deferred.h"
#include "heap/heap_log.h"
#include "lifecycle.h"
#include "loader/loaded_objects.h"
#include "runtime/own_memory.h"
#include "runtime/system_call.h"
#include "session.h"

namespace memprof::agent::heap {

constinit thread_local ThreadLog this_thread;

namespace {

using channel::HeapKind;
using channel::Pool;
using channel::RingWriter;

constexpr std::uint16_t kEntriesBetweenClaims = 4096;

struct ProcessRings {
  std::atomic<std::uint32_t> pid;  // zero in a child that has not noticed its fork
  std::array<OwnedRing, kMostOwnedRings> rings;
};

constinit ProcessRings* process = nullptr;
constinit std::atomic<std::uint32_t> pid_before_fork = 0;
constinit std::atomic<bool> waited_in_vain = false;

std::uint32_t own_id(long call) { return static_cast<std::uint32_t>(system_call(call)); }

// A child in a pid namespace of its own would pass for another process.
void start_child() {
  const std::uint32_t pid = own_id(SYS_getpid);
  avoid_loader_lock();
  if (static_cast<std::int32_t>(pid) <= 1 || own_id(SYS_getppid) == 0) {
    tracking.store(Tracking::kOff);
  } else if (std::uint32_t none = 0; process->pid.compare_exchange_strong(none, pid)) {
    const std::uint64_t parent = pid_before_fork.exchange(pid);
    const std::uint64_t fork_number = std::exchange(this_thread.fork_number, 0);
    forget_kind_counts();
    if (fork_number == 0) {
      defers_blocks = false;  // The recorder cannot tell which kinds this child has.
    }
    write_entry([&](const Entry& entry) {
      entry.put(HeapKind::kForked, 0, 0, log_time(), fork_number, parent);
    });
  }
}

void claim_own_ring(ThreadLog& thread) {
  for (OwnedRing& ring : process->rings) {
    if (const ThreadLog* none = nullptr;
        ring.owner.load(kRelaxed) == nullptr && ring.owner.compare_exchange_strong(none, &thread)) {
      if (ring.walks == nullptr) {
        ring.walks = static_cast<Walks*>(allocate_pages(sizeof(Walks)));
        ring.kind_counts = add_kind_counts();
      } else {
        ring.sent_stacks = {};
        ring.walks->clear();
      }
      ring.writer = ring.walks != nullptr ? session().channel.claim(Pool::kHeapOwned, thread.ids)
                                          : RingWriter();
      if (ring.writer) {
        thread.ring = &ring;
      } else {
        ring.owner.store(nullptr);
      }
      return;
    }
  }
}

// The ids that a borrowed ring is claimed under. The recorder takes a ring back when its owner is
// gone, so a vfork child, which runs as its parent's thread, may keep none.
channel::Owner introduce(ThreadLog& thread, bool may_claim) {
  const std::uint32_t pid = process->pid.load();
  if (thread.ids.pid != pid) {
    if (is_borrowing_memory()) {
      return {own_id(SYS_getpid), own_id(SYS_gettid)};
    }
    thread.ring = nullptr;
    thread.ids = {pid, own_id(SYS_gettid)};
    thread.entries_until_claim = 0;
  }
  if (may_claim && thread.ring == nullptr && !thread.ended && thread.entries_until_claim-- == 0) {
    thread.entries_until_claim = kEntriesBetweenClaims;
    claim_own_ring(thread);
  }
  return thread.ids;
}

// Every ring is held only while more threads than there are rings are preempted inside an entry.
RingWriter borrow_ring(channel::Owner owner) {
  constexpr long kPauses = RingWriter::kPatienceSeconds * 1'000'000'000L / kPauseNs;
  for (long pauses = 0;; ++pauses) {
    if (const RingWriter ring = session().channel.claim(Pool::kHeapShared, owner, 0, owner.tid)) {
      waited_in_vain.store(false, kRelaxed);
      return ring;
    }
    if (pauses == kPauses || waited_in_vain.load() || !session().channel.recorder_lives()) {
      waited_in_vain.store(true);
      return {};
    }
    pause_briefly();
  }
}

}  // namespace

bool prepare_rings() {
  process = static_cast<ProcessRings*>(allocate_pages(sizeof(ProcessRings)));
  if (process == nullptr ||
      failed(system_call(SYS_madvise, process, sizeof(ProcessRings), MADV_WIPEONFORK))) {
    return false;
  }
  pid_before_fork = process->pid = own_id(SYS_getpid);
  return true;
}

void notice_fork() {
  if (process->pid.load() == 0) {
    start_child();
  }
}

void give_up_ring() {
  ThreadLog& thread = this_thread;
  OwnedRing* ring = thread.ring;
  thread.ended = true;
  thread.ring = nullptr;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (ring != nullptr && ring->owner.load() == &thread) {
    ring->writer.release();
    ring->owner.store(nullptr);
  }
}

Entry open_entry_slowly(bool interrupts_entry, RingWriter& borrowed) {
  notice_fork();
  if (tracking.load() != Tracking::kOn) {
    return {};
  }
  ThreadLog& thread = this_thread;
  const channel::Owner owner = introduce(thread, !interrupts_entry);
  Entry entry{.writer = &borrowed, .pid = process->pid.load()};
  if (!interrupts_entry && thread.ring != nullptr && thread.ring->owner.load() == &thread) {
    entry.owned = thread.ring;
    entry.writer = &thread.ring->writer;
  } else {
    borrowed = borrow_ring(owner);
  }
  if (*entry.writer && entry.writer->reserve_or_wait(kLongestEntryBytes)) {
    return entry;
  }
  session().channel.count_lost(channel::Loss::kHeapRecords, 1);
  if (!session().channel.recorder_lives()) {
    tracking.store(Tracking::kOff);
  }
  return {};
}

}  // namespace memprof::agent::heap
