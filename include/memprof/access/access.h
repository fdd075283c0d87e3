#pragma once

#include <cstdint>
#include <span>

#include "memprof/abi/data_source.h"
#include "memprof/abi/record.h"
#include "memprof/abi/sample.h"

namespace memprof::access {

// What a tick was waiting for.
enum class Cause : std::uint8_t {
  kL3,
  kRam,
  kRemote,
  kOtherCore,
  kBandwidth,
  kTlb,
  kPageFault,
  kUnknown,
  kNone,  // it was not waiting for memory, or it is no tick
};
inline constexpr std::size_t kCauseCount = static_cast<std::size_t>(Cause::kNone);

enum class AddressOrigin : std::uint8_t {
  kOwn,
  // The tick had none. This is one that the same instruction accessed at about that time, so sums
  // by address come out right, but it is no fact about this sample.
  kBorrowed,
  // It lies in the same object, and is good for that name alone.
  kSameObject,
};

// What every kind of sample becomes: hardware, SPE or timer. A field that the recording lacks is
// zero, or abi::kAbsent for an id. The call chain points into the reader's buffer.
//
// What a sample is worth is settled once, as it is decoded. Views only sum `amount` and `cpu_ns`.
struct Access : abi::Sample {
  // For look-ups in the timeline: the time, or the place in a file that has no times.
  std::uint64_t clock = 0;
  std::uint64_t data_clock = 0;  // the same for `addr`, which may be borrowed from another moment
  // What views rank by, in the profile's Measure. Where there are ticks it is the wait, which only
  // they have: a tick's is either its cpu_ns or zero.
  std::uint64_t amount = 0;
  // How many events it stands for, and so its part in a share, a mean or a percentile. The kernel
  // may change that from sample to sample. It is 1 unless EventTraits::counts_events().
  std::uint64_t occurrences = 1;
  std::uint64_t cpu_ns = 0;            // of a clock's sample; zero for any other
  std::uint32_t event = abi::kAbsent;  // an index into the recording's events
  abi::CpuMode mode = abi::CpuMode::kUnknown;
  Cause cause = Cause::kNone;
  AddressOrigin origin = AddressOrigin::kOwn;
  // A tick's level, snoop and TLB result are those of another access by its instruction. They say
  // what it waited for, and are no further evidence of anything.
  bool has_borrowed_source = false;
  bool has_borrowed_op = false;  // and so are its instruction and direction
  // A tick after an access of which nothing is known. Its wait is inferred, so it widens the error.
  bool is_unjudged = false;
  // A tick of the probe's that the timer took, so that no timed load can explain it.
  bool is_from_timer = false;

  // A tick, or a sample of any instruction, may be on none.
  bool is_on_access() const { return (data_src & abi::kOpBits) != abi::kOpNone; }
  bool has_stack() const { return !callchain.empty() || !user_stack.empty(); }
  std::uint64_t total_latency() const { return weight * occurrences; }
  // Zero unless the address may be shown or grouped as one.
  std::uint64_t place() const { return origin == AddressOrigin::kSameObject ? 0 : addr; }
  std::uint64_t own_address() const { return origin == AddressOrigin::kOwn ? addr : 0; }
  // The latency of all the accesses that it stands for. With no ticks, this is its amount.
  std::uint64_t scaled_latency() const { return weight * (period != 0 ? period : 1); }
};

// Small enough to stay in the first-level cache while each key goes over it.
inline constexpr std::size_t kBatchSize = 64;
using Batch = std::span<const Access>;

// Every 64-bit architecture gives the kernel the upper half.
constexpr bool is_kernel_address(std::uint64_t address) { return (address >> 63) != 0; }

}  // namespace memprof::access
