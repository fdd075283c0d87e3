#pragma once

#include <cstddef>
#include <cstdint>

#include "memprof/abi/heap_call.h"

// What agents write to the heap pools. A record is a HeapHead and then 64-bit words. It is stamped
// while its ring is held, so the times in one ring never fall.
//
// An allocation is stamped after the allocator has returned, and a release is published before the
// allocator is called. So whoever has seen a record has, by the next pass over the rings, seen all
// that led to it.
namespace memprof::channel {

inline constexpr std::size_t kDeepestStack = 32;
// Each ring has this many numbered stacks, which kStack overwrites.
inline constexpr std::size_t kStackSlots = 1024;

enum class HeapKind : std::uint8_t {
  kAllocate = 1,   // address, size
  kAllocateArray,  // address, size, element size
  kRelease,        // address
  // These two report what may fail, so they follow the call, and say when it `began`.
  kReleased,   // address, began
  kRemapped,   // old address, old size, new address, new size, began
  kUnmap,      // address, size
  kStack,      // for `slot`: a hash that changes if code is unloaded, `detail` return addresses
  kStart,      // a new program
  kStop,       // the process logs nothing more. `detail` is 1 if its own allocator is the cause
  kForkBegin,  // a number for this fork
  kForkEnd,    // the same, in the parent
  kForked,     // the same, in the child, then the parent's pid
  kUnlogged,   // how many allocations the thread has skipped since it last said, and deferred
  kForeseen,   // when a burst ran ahead through the next record's call, which has the same time
  // The agent may defer a block: it logs neither end of its life, and says when a tick meets it.
  kKind,     // what such blocks share, with a head like an allocation's: number, size, element size
  kSighted,  // address. `slot` is its kind, and `detail` is 1 if no earlier tick has met it. The
             // time is that of the tick's samples, and so is not by the heap's clock
  kKindCount,  // how many blocks of kind `slot` have been allocated, and released. `detail` is 1 as
               // the process exits. All kinds that were counted together have the same time
};

// No block of this size or more is skipped.
inline constexpr std::size_t kAlwaysFollowedBytes = 64 << 10;

// Other allocations from the same place in the program have been left out.
inline constexpr std::uint8_t kSiteHasSkipped = 0x80;

struct HeapHead {
  HeapKind kind{};
  std::uint8_t detail = 0;  // an allocation's abi::HeapCall, and kSiteHasSkipped
  std::uint16_t slot = 0;   // an allocation's stack
  std::uint32_t pid = 0;
  std::uint64_t time = 0;  // by Settings::heap_clock
};

inline constexpr std::size_t kHeapHeadWords = 2;

// With the head. Zero if it is no record.
constexpr std::size_t heap_record_words(const HeapHead& head) {
  switch (head.kind) {
    case HeapKind::kStart:
    case HeapKind::kStop:
      return kHeapHeadWords;
    case HeapKind::kRelease:
    case HeapKind::kForkBegin:
    case HeapKind::kForkEnd:
    case HeapKind::kSighted:
    case HeapKind::kForeseen:
      return kHeapHeadWords + 1;
    case HeapKind::kAllocate:
    case HeapKind::kReleased:
    case HeapKind::kUnmap:
    case HeapKind::kForked:
    case HeapKind::kUnlogged:
    case HeapKind::kKindCount:
      return kHeapHeadWords + 2;
    case HeapKind::kAllocateArray:
    case HeapKind::kKind:
      return kHeapHeadWords + 3;
    case HeapKind::kRemapped:
      return kHeapHeadWords + 5;
    case HeapKind::kStack:
      return head.detail <= kDeepestStack ? kHeapHeadWords + 1 + head.detail : 0;
  }
  return 0;
}

// Whether a record's last word is a second reading of the clock.
constexpr bool ends_with_time(HeapKind kind) {
  return kind == HeapKind::kReleased || kind == HeapKind::kRemapped || kind == HeapKind::kForeseen;
}

// HeapClock::kArchitectedCounter. On x86-64 the reading may be made while earlier instructions
// still wait for memory, and so be up to a miss too early. That can cost an object its name, if
// another thread has only just released the block, but cannot give it a wrong one.
inline std::uint64_t read_counter_at_once() {
  std::uint64_t count = 0;
#if defined(__x86_64__)
  std::uint64_t high = 0;
  asm volatile("rdtsc" : "=a"(count), "=d"(high) : : "memory");
  count |= high << 32;
#elif defined(__aarch64__)
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(count) : : "memory");
#endif
  return count;
}

// The same, after every earlier instruction has run.
inline std::uint64_t read_counter() {
#if defined(__x86_64__)
  asm volatile("lfence" : : : "memory");
#endif
  return read_counter_at_once();
}

}  // namespace memprof::channel
