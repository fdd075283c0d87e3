#pragma once

#include <cstdint>
#include <span>

#include "memprof/views/c2c/contention.h"

namespace memprof::c2c {

// Flags of Touch::flags.
inline constexpr std::uint8_t kReads = 1;
inline constexpr std::uint8_t kWrites = 2;
inline constexpr std::uint8_t kHitm = 4;
inline constexpr std::uint8_t kPeer = 8;
inline constexpr std::uint8_t kRemote = 16;    // qualifies the two before it
inline constexpr std::uint8_t kMayWrite = 32;  // a load that a conditional store follows
// A tick that brings its time to the line, and is no evidence of sharing. It has no other flag.
inline constexpr std::uint8_t kTimeOnly = 64;
inline constexpr std::uint8_t kSnooped = kHitm | kPeer;

inline constexpr std::uint16_t kNoCpu = 0xffff;

// What a data_src word says about sharing.
std::uint8_t flags_of(std::uint64_t data_src);

// A sample, reduced to what judging its line takes. Millions are held at once, so it is small, and
// a new one is left unset.
struct Touch {
  LineId line;
  std::uint64_t time;
  std::uint64_t amount;
  std::uint32_t tid;
  std::uint32_t weight;
  std::uint32_t period;
  std::uint32_t site;          // an index into the Sites, for a line that is to be shown
  std::uint32_t tenant;        // a hash of the heap object's identity, or zero outside any
  std::uint16_t mapping;       // the low bits of LinePlace::mapping
  std::uint16_t tenant_first;  // the bytes of the line that the object has; with none, `offset`
  std::uint16_t tenant_last;
  std::uint16_t offset;
  std::uint16_t cpu;
  std::uint8_t width;  // zero if it is not known
  std::uint8_t flags;

  bool has(std::uint8_t any) const { return (flags & any) != 0; }
  bool covers(std::uint32_t byte) const { return byte == offset || byte - offset < width; }
  bool is_in_burst_of(const Touch& other) const { return time == other.time && tid == other.tid; }
};

// Those of one line, by time and then by thread.
using Touches = std::span<const Touch>;

// All the touches of one line: the evidence, and then those that are kTimeOnly, each in order.
struct LineTouches {
  std::span<Touch> all;
  std::size_t evidence_size = 0;

  std::span<Touch> evidence() const { return all.first(evidence_size); }
  std::span<Touch> time_only() const { return all.subspan(evidence_size); }
};

// Adds up touches.
class Tally {
 public:
  // For those of the line's episodes, which come in order.
  void add(const Touch& touch);
  // For those of any time.
  void add_amount(const Touch& touch) { sums_.amount += touch.amount; }
  const Sums& sums() const { return sums_; }

 private:
  Sums sums_;
  std::uint64_t last_time_ = 0;
  std::uint32_t last_tid_ = 0;
};

void count_snoop(SnoopCounts& counts, std::uint8_t flags);

}  // namespace memprof::c2c
