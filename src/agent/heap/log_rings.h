#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "heap/followed.h"
#include "heap/kind_counts.h"
#include "heap/stack_walk.h"
#include "memprof/channel/heap_records.h"
#include "memprof/channel/ring_writer.h"

// Which ring a thread writes its heap records to. The first threads to ask keep one each. The rest
// borrow one for each entry, as does a signal handler that interrupts an entry.
namespace memprof::agent::heap {

// A stack, and an allocation or a remap.
inline constexpr std::size_t kLongestEntryBytes = (channel::kDeepestStack + 16) * 8;

inline constexpr std::uint32_t kMostOwnedRings = 256;

struct ThreadLog;

// The memos of a thread's latest sites. Were a site's hash to choose its memo, two busy sites would
// share one in some runs, and be walked at every call. It starts as zeros.
class Walks {
 public:
  // It may be another site's, and then holds for no stack of this one's.
  const WalkMemo& find(SiteId site) const { return memos_[place_of(site)]; }

  WalkMemo& take(SiteId site) {
    std::uint8_t& place = places_[index_of(site) % places_.size()];
    if (sites_[place] != site) {
      place = last_taken_ = static_cast<std::uint8_t>((last_taken_ + 1U) % memos_.size());
      sites_[place] = site;
    }
    return memos_[place];
  }

  void clear() {
    std::ranges::for_each(memos_, [](WalkMemo& memo) { memo.epoch = 0; });
  }

 private:
  static constexpr std::size_t kMemos = 128;

  std::uint8_t place_of(SiteId site) const { return places_[index_of(site) % places_.size()]; }

  std::array<std::uint8_t, 2048> places_;
  std::array<SiteId, kMemos> sites_;
  std::uint8_t last_taken_;
  std::array<WalkMemo, kMemos> memos_;
};

// The hashes of about a thousand stacks. Each has two slots to choose from, and takes one at
// random, so that two busy ones do not keep replacing each other. It starts as zeros.
class StackSet {
 public:
  // Where it is, or would go.
  std::uint16_t slot_of(std::uint64_t hash) const {
    const auto first = static_cast<std::uint16_t>((hash >> 32) % channel::kStackSlots);
    const auto second = static_cast<std::uint16_t>((hash >> 48) % channel::kStackSlots);
    if (hashes_[first] == hash || hashes_[second] == hash) {
      return hashes_[first] == hash ? first : second;
    }
    return hashes_[first] == 0 || (hashes_[second] != 0 && random_ >> 63 != 0) ? first : second;
  }

  bool has(std::uint64_t hash) const { return hashes_[slot_of(hash)] == hash; }

  // False if it was there already.
  bool add(std::uint64_t hash) {
    const bool is_new = std::exchange(hashes_[slot_of(hash)], hash) != hash;
    random_ = (random_ + hash) * kHashMultiplier;
    return is_new;
  }

 private:
  std::uint64_t random_;
  std::array<std::uint64_t, channel::kStackSlots> hashes_;
};

// Lives in memory that a fork leaves zeroed in the child, so no two processes ever share a ring.
struct alignas(64) OwnedRing {
  std::uint64_t& latest_near(std::uintptr_t address) {
    return latest_deferred[(address >> 4 ^ address >> 12) % latest_deferred.size()];
  }

  std::atomic<const ThreadLog*> owner;
  channel::RingWriter writer;
  Walks* walks;
  KindCounts* kind_counts;                         // may be null
  std::array<std::uint64_t, 256> latest_deferred;  // each an address above its site
  StackSet sent_stacks;
  StackSet walked_stacks;
};

struct ThreadLog {
  OwnedRing* ring = nullptr;
  StackBounds stack;
  channel::Owner ids;
  std::uint32_t fork_number = 0;       // while this thread forks
  std::uint32_t foreseen_entries = 0;  // that the last burst ran through, and the thread has not
  std::uint64_t burst_time = 0;
  std::uint64_t logged_blocks = 0;
  // Two counts, since a tick may report while the thread is adding.
  std::uint32_t deferred_blocks = 0;
  std::atomic<std::uint32_t> deferred_blocks_reported = 0;
  std::uint16_t entries_until_claim = 0;
  bool writing = false;
  bool ended = false;
};

extern constinit thread_local ThreadLog this_thread;

// A ring with room for one entry: the records that one call makes.
struct Entry {
  channel::RingWriter* writer = nullptr;
  OwnedRing* owned = nullptr;
  std::uint32_t pid = 0;

  template <typename... Words>
  void put(channel::HeapKind kind, std::uint8_t detail, std::uint16_t slot, std::uint64_t time,
           Words... words) const {
    writer->put(channel::HeapHead{kind, detail, slot, pid, time});
    (writer->put_word(words), ...);
  }
};

// False if there is no memory for the rings' state.
bool prepare_rings();
// Starts afresh if this process is a fork's child that has not yet done so.
void notice_fork();
void give_up_ring();

// Waits for room if it must. With no writer in the result, the loss has been counted.
Entry open_entry_slowly(bool interrupts_entry, channel::RingWriter& borrowed);

// Runs `work`, which is told whether it has interrupted another entry of this thread's.
template <typename Work>
[[gnu::always_inline]] inline bool while_writing(Work work) {
  ThreadLog& thread = this_thread;
  const bool interrupts_entry = thread.writing;
  thread.writing = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const bool result = work(interrupts_entry);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.writing = interrupts_entry;
  return result;
}

// Only if the thread has a ring of its own with room. `write` may give false, having put nothing.
template <typename Write>
[[gnu::always_inline]] inline bool try_entry(Write write) {
  return while_writing([&](bool interrupts_entry) {
    ThreadLog& thread = this_thread;
    OwnedRing* const ring = thread.ring;
    if (interrupts_entry || ring == nullptr || ring->owner.load(kRelaxed) != &thread ||
        !ring->writer.reserve(kLongestEntryBytes) ||
        !write(Entry{&ring->writer, ring, thread.ids.pid})) [[unlikely]] {
      return false;
    }
    ring->writer.commit();
    return true;
  });
}

template <typename Write>
[[gnu::noinline]] void write_entry_slowly(const Write& write) {
  while_writing([&](bool interrupts_entry) {
    channel::RingWriter borrowed;
    if (const Entry entry = open_entry_slowly(interrupts_entry, borrowed); entry.writer) {
      write(entry);
      entry.writer->commit();
    }
    if (borrowed) {
      borrowed.release();
    }
    return true;
  });
}

template <typename Write>
[[gnu::always_inline]] inline void write_entry(Write write) {
  const auto always_writes = [&](const Entry& entry) {
    write(entry);
    return true;
  };
  if (!try_entry(always_writes)) [[unlikely]] {
    write_entry_slowly(write);
  }
}

}  // namespace memprof::agent::heap
