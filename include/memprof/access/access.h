#pragma once

#include <cstdint>
#include <span>

#include "memprof/abi/record.h"
#include "memprof/abi/sample.h"

namespace memprof::access {

// What every kind of sample becomes: hardware, SPE or timer. A field that the recording lacks is
// zero, or abi::kAbsent for an id. The call chain points into the reader's buffer.
struct Access : abi::Sample {
  // For look-ups in the timeline: the time, or the place in a file that has no times.
  std::uint64_t clock = 0;
  std::uint32_t event = abi::kAbsent;  // an index into the recording's events
  abi::CpuMode mode = abi::CpuMode::kUnknown;
};

// Small enough to stay in the first-level cache while each key goes over it.
inline constexpr std::size_t kBatchSize = 128;
using Batch = std::span<const Access>;

// Every 64-bit architecture gives the kernel the upper half.
constexpr bool is_kernel_address(std::uint64_t address) { return (address >> 63) != 0; }

}  // namespace memprof::access
