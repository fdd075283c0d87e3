#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "heap/budget.h"
#include "heap/followed.h"
#include "heap/log_rings.h"
#include "session.h"

// Nearly all small blocks are never sampled. Under the probe the agent takes the samples itself, so
// it need not log such a block until one falls in it.
//
// Blocks with the same stack, call and size are of one kind. The log is told of each kind once, and
// a deferred block is then only its kind's number, in its tag. Each tick looks up its addresses
// among the tags, and logs what it finds as sighted. A sighting names that tick's samples and no
// others, so a deferred block's release is never logged, and cannot be missed.
namespace memprof::agent::heap {

inline constexpr std::size_t kLargestDeferredBytes = 1023;
// In the tag, from a block's first sighting.
inline constexpr Tag kWasSighted = 0x8000;

extern constinit std::atomic<bool> defers_blocks;

// Before any block is followed.
void start_deferring();
bool has_kinds();
// Every kind's number is below this.
Tag kind_limit();

// `key` is a hash of all that the kind's blocks have in common. Gives kLogged if there is none.
Tag find_kind(std::uint64_t key);
// Gives kLogged if there is no room for another.
Tag add_kind(std::uint64_t key, std::size_t size);

std::size_t size_of_kind(Tag tag);

// Some allocators put their smallest blocks at odd multiples of 8, which takes a longer search.
void note_odd_start();

// A site's memo notes the kind that it last gave, so that the next such block takes no look-up.
struct KindNote {
  Tag tag;
  std::uint16_t word_count;
  std::uint16_t size;
  std::uint16_t element_size;
};

inline void note_kind(WalkMemo& memo, Tag tag, std::size_t size, std::size_t element_size) {
  if (memo.epoch != 0) {
    memo.note = std::bit_cast<std::uint64_t>(KindNote{tag, static_cast<std::uint16_t>(memo.count),
                                                      static_cast<std::uint16_t>(size),
                                                      static_cast<std::uint16_t>(element_size)});
  }
}

[[gnu::always_inline]] inline void count_deferred_block(
    Tag tag, std::atomic<std::uint64_t> KindCount::* which) {
  const OwnedRing* const ring = this_thread.ring;
  count_block(ring != nullptr ? ring->kind_counts : nullptr, tag % kWasSighted, which);
}

[[gnu::always_inline]] inline void tag_deferred_block(Leaf& leaf, std::uintptr_t address,
                                                      SiteId site, Tag tag) {
  leaf.tag_at(address).store(tag, kRelaxed);
  ++this_thread.deferred_blocks;
  count_deferred_block(tag, &KindCount::allocated);
  if (OwnedRing* const ring = this_thread.ring) {
    ring->latest_near(address) = address << 16 | index_of(site);
  }
}

// Where a heap grows or is torn down, a program's misses overlap only if few instructions lie
// between them. So these two do the usual case and no more, and give false for any other.
[[gnu::always_inline]] inline bool defers_quickly(const FrameRegisters& hook, void* block,
                                                  std::size_t size, std::size_t element_size,
                                                  SiteId site) {
  const OwnedRing* const ring = this_thread.ring;
  if (this_thread.deferred_blocks == 0 || ring == nullptr || ring->walks == nullptr) {
    return false;
  }
  const WalkMemo& memo = ring->walks->find(site);
  const std::uint64_t word = memo.note;
  const auto note = std::bit_cast<KindNote>(word);
  const std::uintptr_t address = address_of(block);
  // A signal's handler may use the memo at any point.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (word == 0 || note.size != size || note.element_size != element_size || address % 16 != 0 ||
      !has_no_churn(site) || !memo.holds_for(hook, note.word_count)) {
    return false;
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  Leaf* const leaf = leaf_at(address);
  if (memo.note != word || leaf == nullptr) {
    return false;
  }
  tag_deferred_block(*leaf, address, site, note.tag);
  return true;
}

[[gnu::always_inline]] inline bool forgets_quickly(Leaf& leaf, std::uintptr_t address) {
  OwnedRing* const ring = this_thread.ring;
  if (!has_tags || ring == nullptr || ring->latest_near(address) >> 16 == address ||
      thread_budget.last_release_time != session().channel.coarse_time()) {
    return false;
  }
  const Tag tag = leaf.tag_at(address).load(kRelaxed);
  if (tag <= kLogged) {
    return false;
  }
  leaf.tag_at(address).store(kNotFollowed, kRelaxed);
  count_deferred_block(tag, &KindCount::released);
  return true;
}

struct DeferredBlock {
  std::uintptr_t start;
  std::atomic<Tag>* place;
  Tag tag;  // as it was read from there
};

std::optional<DeferredBlock> deferred_block_at(std::uintptr_t address);

}  // namespace memprof::agent::heap
