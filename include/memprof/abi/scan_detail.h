#pragma once

#include <cstdint>

namespace memprof::abi {

// What a burst saw of a scan and its loop. The agent sends it and a file holds it in this form.
struct ScanDetail {
  static constexpr unsigned kWorkInCycle = 4;
  static constexpr unsigned kTimeInClockTick = 16;

  // For each line of its scans, the thread's instructions, and how long they would take if all its
  // accesses hit, in quarters of a cycle. Zero if they are not known.
  std::uint16_t instructions = 0;
  std::uint16_t work = 0;
  // The bytes from the loop's first instruction to the scan's, and from that to the loop's last.
  // Both are zero unless the burst saw the loop go round, with no call and nothing whose time
  // it does not know.
  std::uint16_t code_before = 0;
  std::uint16_t code_after = 0;
  // What a loop with as much work took for each of the scan's next lines, and for each hit, in
  // sixteenths of a clock tick. Zero if the scan was not rehearsed.
  std::uint16_t line_time = 0;
  std::uint16_t hit_time = 0;

  friend bool operator==(const ScanDetail&, const ScanDetail&) = default;
};

}  // namespace memprof::abi
