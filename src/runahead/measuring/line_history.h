#pragma once

#include <algorithm>
#include <cstdint>

#include "memprof/runahead/guarded.h"
#include "runahead/interpreter/bits.h"

namespace memprof::runahead {

// What a thread's bursts knew of a line before an access to it.
struct Familiarity {
  bool is_in_burst = false;     // This burst has accessed it, so it is in L1.
  bool was_prefetched = false;  // It has only prefetched it.
  bool line_recurs = false;     // So did a recent burst.
  bool page_recurs = false;
};

// The lines and pages that a thread's bursts have touched. It is lossy, and starts as zeros.
//
// Bursts see a few thousand instructions in every ten million. A line that two of them meet is one
// that the program uses all the time, so it was in the core's own caches until the tick came. If it
// now times as a miss, the tick evicted it. The tables are the size of an L2 and of a TLB, and
// forget as those do, so the lines of a large array are seldom found here.
class LineHistory {
 public:
  void begin_burst() { std::fill_n(in_burst_, kBurstLines, 0); }

  Familiarity note_access(std::uint64_t address) {
    std::uint32_t& entry = burst_entry(address);
    const std::uint32_t before = state_in(entry, address);
    entry = tag_of(address) | kAccessed;
    if (before == kAccessed) {
      return {.is_in_burst = true, .line_recurs = true, .page_recurs = true};
    }
    return {.was_prefetched = before == kPrefetched,
            .line_recurs = recurs(lines_, address / kLineBytes),
            .page_recurs = recurs(pages_, address / kPageBytes)};
  }

  void note_prefetch(std::uint64_t address) {
    std::uint32_t& entry = burst_entry(address);
    if (state_in(entry, address) == 0) {
      entry = tag_of(address) | kPrefetched;
    }
  }

 private:
  static constexpr unsigned kBurstLines = 1024;
  // An entry of in_burst_ is the low bits of the line's number, above one of these.
  static constexpr std::uint32_t kAccessed = 1;
  static constexpr std::uint32_t kPrefetched = 2;
  static constexpr std::uint32_t kState = kAccessed | kPrefetched;

  static std::uint32_t tag_of(std::uint64_t address) {
    return static_cast<std::uint32_t>(address / kLineBytes << 2);
  }
  static std::uint32_t state_in(std::uint32_t entry, std::uint64_t address) {
    return (entry & ~kState) == tag_of(address) ? entry & kState : 0;
  }
  std::uint32_t& burst_entry(std::uint64_t address) {
    return in_burst_[slot_of(tag_of(address), kBurstLines)];
  }

  // A set is four tags, newest lowest. Neighbours take neighbouring sets, so an array that fits
  // never displaces itself.
  template <std::size_t kSets>
  static bool recurs(std::uint64_t (&table)[kSets], std::uint64_t number) {
    const std::uint64_t hash = slot_of(number / kSets, std::uint64_t{1} << 24);
    const std::uint64_t tag = hash >> 8 | 1;
    std::uint64_t& set = table[(number + hash) % kSets];
    unsigned shift = 0;
    while (shift < 48 && truncate(set >> shift, 2) != tag) {
      shift += 16;
    }
    const bool is_there = truncate(set >> shift, 2) == tag;
    set = (set & ~low_bits(shift + 16)) | (set & low_bits(shift)) << 16 | tag;
    return is_there;
  }

  std::uint32_t in_burst_[kBurstLines];
  std::uint64_t lines_[8192 / 4];
  std::uint64_t pages_[2048 / 4];
};

}  // namespace memprof::runahead
