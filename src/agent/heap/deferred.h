#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "heap/followed.h"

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

// `key` is a hash of all that the kind's blocks have in common. Gives kLogged if there is none.
Tag find_kind(std::uint64_t key);
// Gives kLogged if there is no room for another.
Tag add_kind(std::uint64_t key, std::size_t size);

// For an allocator's smallest blocks, which only a longer search finds.
void note_odd_start();

struct DeferredBlock {
  std::uintptr_t start;
  std::atomic<Tag>* place;
  Tag tag;  // as it was read from there
};

std::optional<DeferredBlock> deferred_block_at(std::uintptr_t address);

}  // namespace memprof::agent::heap
