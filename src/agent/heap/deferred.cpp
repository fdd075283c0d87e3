#include "heap/deferred.h"

#include <algorithm>
#include <array>

#include "runtime/own_memory.h"

namespace memprof::agent::heap {

constinit std::atomic<bool> defers_blocks = false;

namespace {

constexpr std::uint64_t kTagMask = 0xffff;

struct Kinds {
  std::array<std::atomic<std::uint16_t>, kWasSighted> sizes;
  // A hash table that is at most half full. An entry is a key whose last bits are the tag.
  std::array<std::atomic<std::uint64_t>, std::size_t{2} * kWasSighted> entries;
};

constinit Kinds* kinds = nullptr;
constinit std::atomic<std::uint32_t> next_kind = kLogged + 1;
constinit std::atomic<bool> has_odd_starts = false;

// Its own entry, or the empty one where that would go.
std::atomic<std::uint64_t>& entry_for(std::uint64_t key, std::uint64_t& word) {
  for (std::size_t index = key & kTagMask;; ++index) {
    std::atomic<std::uint64_t>& entry = kinds->entries[index % kinds->entries.size()];
    word = entry.load(std::memory_order_acquire);
    if (word == 0 || (word ^ key) <= kTagMask) {
      return entry;
    }
  }
}

}  // namespace

void start_deferring() {
  kinds = static_cast<Kinds*>(allocate_pages(sizeof(Kinds)));
  defers_blocks = has_tags = kinds != nullptr && prepare_kind_counts();
}

bool has_kinds() { return next_kind.load(kRelaxed) > kLogged + 1; }

Tag kind_limit() {
  return static_cast<Tag>(std::min<std::uint32_t>(next_kind.load(kRelaxed), kWasSighted));
}

Tag find_kind(std::uint64_t key) {
  std::uint64_t word = 0;
  entry_for(key, word);
  return word != 0 ? static_cast<Tag>(word) : kLogged;
}

// If two threads add kinds at once, one entry may be lost. That kind is then added again.
Tag add_kind(std::uint64_t key, std::size_t size) {
  const std::uint32_t kind = next_kind.load(kRelaxed) < kWasSighted ? next_kind++ : kWasSighted;
  if (kind >= kWasSighted) {
    return kLogged;
  }
  kinds->sizes[kind].store(static_cast<std::uint16_t>(size), kRelaxed);
  std::uint64_t word = 0;
  entry_for(key, word).store((key & ~kTagMask) | kind, std::memory_order_release);
  return static_cast<Tag>(kind);
}

std::size_t size_of_kind(Tag tag) { return kinds->sizes[tag % kWasSighted].load(kRelaxed); }

void note_odd_start() {
  if (!has_odd_starts.load(kRelaxed)) {
    has_odd_starts = true;
  }
}

// Blocks do not overlap, so only the nearest start can be that of the one which holds the address.
std::optional<DeferredBlock> deferred_block_at(std::uintptr_t address) {
  const std::uintptr_t step = has_odd_starts.load(kRelaxed) ? 8 : 16;
  Leaf* leaf = address >> kAddressBits == 0 ? leaf_at(address) : nullptr;
  for (std::uintptr_t start = address / step * step; address - start < kLargestDeferredBytes;
       start -= step) {
    if (const Tag tag = leaf != nullptr ? leaf->tag_at(start).load(kRelaxed) : kNotFollowed) {
      const bool holds = address - start < size_of_kind(tag);
      return holds ? std::optional(DeferredBlock{start, &leaf->tag_at(start), tag}) : std::nullopt;
    }
    if (start % (std::uintptr_t{1} << kLeafShift) == 0) {
      leaf = (start - step) >> kAddressBits == 0 ? leaf_at(start - step) : nullptr;
    }
  }
  return std::nullopt;
}

}  // namespace memprof::agent::heap
