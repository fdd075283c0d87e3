#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/abi/heap_call.h"

// The heap objects that samples fell in. docs/internals/file-format.md has the encoding.
namespace memprof::perfdata {

inline constexpr std::uint64_t kForever = std::numeric_limits<std::uint64_t>::max();

// Whether a mapped file is the library that `record` preloads.
inline bool is_agent_path(std::string_view path) { return path.ends_with("/libmemprof-agent.so"); }

// How many objects one stack allocated, sampled or not.
struct HeapCounts {
  std::uint64_t allocations = 0;
  std::uint64_t allocated_bytes = 0;
  // When they took most bytes, which was from `from` until just before `until`.
  std::uint64_t live_objects = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t from = 0;
  std::uint64_t until = 0;
  std::uint32_t program = 0;   // stacks with the same number are of one address space
  std::uint16_t is_exact = 0;  // if zero, the counts are lower bounds
  // The most return addresses, from the innermost, that it shares with a stack that is not in the
  // file. A site that takes no more to name has other objects too.
  std::uint16_t shared_depth = 0;

  friend bool operator==(const HeapCounts&, const HeapCounts&) = default;
};

// The calls that led to an allocation.
struct HeapStack {
  // Whose mappings, and when, give the addresses their meaning. After a fork this can be an
  // ancestor of the object's process.
  std::uint32_t pid = 0;
  std::uint64_t time = 0;
  // Innermost first, starting in the caller of the allocator. Subtract 1 to be inside the call.
  // It may stop short of main, and it is empty if the agent had no room for it.
  std::vector<std::uint64_t> return_addresses;
  // Of all its allocations, sampled or not. Both are zero if that is not known.
  std::uint64_t smallest_size = 0;
  std::uint64_t largest_size = 0;
  // Some of its allocations were skipped, so accesses to those have no object.
  bool is_partial = false;
  std::optional<HeapCounts> counts;  // absent from old files, and if the recorder did not finish
};

struct HeapStackCounts {
  std::uint64_t stack = 0;
  HeapCounts counts;
};

// News of a stack that was written earlier.
struct HeapStackSizes {
  std::uint64_t stack = 0;
  std::uint64_t smallest = 0;
  std::uint64_t largest = 0;
};

// One allocation in one process: a forked child's copy is another object.
struct HeapObject {
  std::uint32_t pid = 0;
  std::uint32_t stack = 0;  // counts the stacks of the recording from 0
  std::uint64_t start = 0;
  std::uint64_t size = 0;  // as the program asked for it
  // It was certainly alive from `from` until just before `until`, on the samples' clock.
  std::uint64_t from = 0;
  std::uint64_t until = kForever;
  abi::HeapCall call = abi::HeapCall::kMalloc;
  std::uint32_t element_size = 0;  // the last argument of calloc or reallocarray, or else zero
};

// A new `until` for an object that has been written. Of several, the last holds.
struct HeapObjectEnd {
  std::uint64_t object = 0;  // counts the objects of the recording from 0
  std::uint64_t until = 0;
};

// Running totals: the last in a file are the final ones.
struct HeapSummary {
  bool tracked = false;
  // If not tracked, a clause for people: "--no-heap was given". Empty in a file that does not say.
  std::string why_not;
  std::uint64_t allocations = 0;
  std::uint64_t skipped_allocations = 0;  // those of them that were left out, to hold the cost down
  std::uint64_t dropped_records = 0;      // no object that one of them could have ended has a name
  std::uint64_t agent_samples = 0;        // taken inside the agent, and left out
  // Processes with an allocator that the agent cannot stand in front of.
  std::uint64_t own_allocators = 0;
  // Later samples were never matched, which happens when the recorder is killed.
  std::uint64_t matched_until = kForever;

  friend bool operator==(const HeapSummary&, const HeapSummary&) = default;
};

// What a recording says of the heap, or the part that a recorder adds in one go.
struct HeapNotes {
  HeapSummary summary;
  std::vector<HeapStack> stacks;
  std::vector<HeapObject> objects;
  // These are empty after reading, which applies them to the two above.
  std::vector<HeapStackSizes> sizes;
  std::vector<HeapObjectEnd> ends;
  std::vector<std::uint64_t> partial_stacks;
  std::vector<HeapStackCounts> counts;
};

}  // namespace memprof::perfdata
