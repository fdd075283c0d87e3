#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "memprof/base/id.h"
#include "runtime/system_call.h"

// Which of the allocator's blocks are followed, so that releasing any other costs next to nothing.
// It is a tree like the page tables, and takes a 20th as much memory as the blocks are spread over,
// or a 6th with tags. Any thread may use it.
//
// A process uses one of two forms throughout. Where blocks may be deferred, each needs a 16-bit
// tag. Elsewhere one bit says enough, and tags would triple the memory and its page faults.
namespace memprof::agent::heap {

// An allocation site: a hash of what is known of a call before any unwinding (budget.h).
enum class SiteId : std::uint16_t {};

// What is known of the block that starts at an address. Other values are for deferred.h.
using Tag = std::uint16_t;
inline constexpr Tag kNotFollowed = 0;
inline constexpr Tag kLogged = 1;

// For the logged blocks in 128 bytes of the heap.
struct LeafEntry {
  std::atomic<std::uint16_t> starts;  // a bit for each 8 bytes, where there are no tags
  // For the budget: the site and the time of the latest, and a bit for each 16 bytes that have a
  // block of that site and time.
  std::atomic<SiteId> site;
  std::atomic<std::uint8_t> born;
  std::atomic<std::uint8_t> alike;
};

inline constexpr unsigned kEntryShift = 7;
inline constexpr unsigned kTagShift = 4;
inline constexpr unsigned kLeafShift = 22;
inline constexpr unsigned kBranchShift = 35;
inline constexpr unsigned kAddressBits = 48;

struct Leaf {
  LeafEntry& entry_at(std::uintptr_t address) {
    return entries[(address >> kEntryShift) % entries.size()];
  }
  std::atomic<Tag>& tag_at(std::uintptr_t address) {
    return tags[address / 8 % 2][(address >> kTagShift) % tags[0].size()];
  }

  std::array<LeafEntry, 1U << (kLeafShift - kEntryShift)> entries;
  // Few blocks start at an odd multiple of 8, so the second half's pages are seldom touched.
  std::array<std::array<std::atomic<Tag>, 1U << (kLeafShift - kTagShift)>, 2> tags;
};

using Branch = std::array<std::atomic<Leaf*>, 1U << (kBranchShift - kLeafShift)>;
using Root = std::array<std::atomic<Branch*>, 1U << (kAddressBits - kBranchShift)>;
extern constinit Root branches;
// It is set before the first leaf is made. Without it a leaf ends before its tags.
extern constinit bool has_tags;

inline std::uint16_t start_bit(std::uintptr_t address) {
  return static_cast<std::uint16_t>(1U << (address / 8 % 16));
}

// Null if no block near there has been followed.
[[gnu::always_inline]] inline Leaf* leaf_at(std::uintptr_t address) {
  Branch* const branch = branches[(address >> kBranchShift) % branches.size()].load(kRelaxed);
  return branch == nullptr ? nullptr
                           : (*branch)[(address >> kLeafShift) % branch->size()].load(kRelaxed);
}

// Null unless a followed block starts there.
[[gnu::always_inline]] inline Leaf* leaf_if_followed(std::uintptr_t address) {
  Leaf* const leaf = leaf_at(address);
  const bool is_followed =
      leaf != nullptr &&
      (has_tags ? leaf->tag_at(address).load(kRelaxed)
                : leaf->entry_at(address).starts.load(kRelaxed) & start_bit(address)) != 0;
  return is_followed ? leaf : nullptr;
}

Leaf* make_leaf(std::uintptr_t address);

// Null if a block at this address cannot be followed, or if there is no memory.
inline Leaf* leaf_for(std::uintptr_t address) {
  if (address >> kAddressBits != 0 || address % 8 != 0) [[unlikely]] {
    return nullptr;
  }
  Leaf* const leaf = leaf_at(address);
  return leaf != nullptr ? leaf : make_leaf(address);
}

Tag exchange_start_bit(LeafEntry& entry, std::uintptr_t address, Tag tag);

// Only the block's owner may call it, so a tag needs no locked instruction.
inline Tag exchange_tag(Leaf& leaf, std::uintptr_t address, Tag tag) {
  if (!has_tags) {
    return exchange_start_bit(leaf.entry_at(address), address, tag);
  }
  std::atomic<Tag>& place = leaf.tag_at(address);
  const Tag old = place.load(kRelaxed);
  place.store(tag, kRelaxed);
  return old;
}

// To read a fresh page before writing it would take two faults.
inline void set_tag(Leaf& leaf, std::uintptr_t address, Tag tag) {
  if (has_tags) {
    leaf.tag_at(address).store(tag, kRelaxed);
  } else {
    exchange_start_bit(leaf.entry_at(address), address, tag);
  }
}

// Of a logged block.
struct BlockOrigin {
  SiteId site;
  bool is_known;      // If not, the rest is a neighbour's.
  std::uint8_t born;  // the channel's coarse time
};

void note_origin(Leaf& leaf, std::uintptr_t address, SiteId site, std::uint8_t time);
BlockOrigin origin_of(Leaf& leaf, std::uintptr_t address);

}  // namespace memprof::agent::heap
