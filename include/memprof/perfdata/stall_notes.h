#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "memprof/abi/scan_detail.h"
#include "memprof/base/bytes.h"

namespace memprof::perfdata {

// An access that was recorded to explain ticks. These are not samples: they are chosen because they
// may stall, so counting them would say nothing of the program. See docs/internals/file-format.md.
struct StallEvidence {
  // `address` is where a pointer chase goes next. It names an object, but no tick is given it.
  static constexpr std::uint16_t kNextOfChase = 1;
  // Nothing overlaps its wait: its address came from an earlier miss, or `waiting_ip` bears all of
  // it.
  static constexpr std::uint16_t kDependent = 2;
  // It is in a tight loop that often starts afresh after a mispredicted branch.
  static constexpr std::uint16_t kRestarted = 4;

  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint64_t time = 0;
  std::uint64_t ip = 0;
  std::uint64_t address = 0;
  std::uint64_t data_src = 0;
  // The instruction that waits for it: `ip` itself, or a later store that is queued behind it.
  // Zero stands for `ip`.
  std::uint64_t waiting_ip = 0;
  // Where a tick that came during that wait would arrive. Zero for none.
  std::array<std::uint64_t, 2> landings{};
  std::uint32_t line_cycles = 0;  // to fetch the line, in clock ticks; zero if it was not timed
  std::uint32_t walk_cycles = 0;  // to fill the TLB
  std::uint32_t executions = 1;   // of the instruction, that this one stands for
  std::int32_t stride = 0;        // of a scan, in bytes
  std::uint16_t interval = 0;     // instructions since its instruction last ran; zero if not known
  std::uint16_t flags = 0;
  abi::ScanDetail scan;

  friend bool operator==(const StallEvidence&, const StallEvidence&) = default;
};

// Appends whole records.
void encode_stall_notes(ByteBuffer& out, std::span<const StallEvidence> evidence);

}  // namespace memprof::perfdata
