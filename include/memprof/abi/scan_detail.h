#pragma once

#include <cstdint>

namespace memprof::abi {

// What a burst saw of a scan and its loop. The agent sends it and a file holds it in this form.
struct ScanDetail {
  static constexpr unsigned kWorkInCycle = 4;

  // Of the scan's lines, those that hit both the TLB and L1 or L2, if only by a prefetch.
  std::uint16_t cached = 0;
  // How long the thread would take for each line of its scans if all its accesses hit, in quarters
  // of a cycle. Zero if it is not known.
  std::uint16_t work = 0;
  // The bytes from the loop's first instruction to the scan's, and from that to the loop's last.
  // Both are zero unless the burst saw the loop go round, with no call and nothing whose time
  // it does not know.
  std::uint32_t code_before = 0;
  std::uint32_t code_after = 0;

  friend bool operator==(const ScanDetail&, const ScanDetail&) = default;
};

}  // namespace memprof::abi
