#pragma once

#include <cstdint>
#include <string>

namespace memprof::perfdata {

// What transparent huge pages gave on the recorded machine, as the recorder measured it once the
// program had ended. A time is zero if it was not measured.
struct PageTrial {
  std::string mode;  // "always", "madvise" or "never"; empty if it is not known
  std::uint64_t huge_page_bytes = 0;
  // It is a guest that gives free memory back to its host, which must then provide it again.
  bool returns_free_pages = false;
  // What a random load loses to the TLB, while the page tables are in the caches.
  std::uint64_t small_walk_ps = 0;
  std::uint64_t huge_walk_ps = 0;
  // The first touch of `huge_page_bytes`.
  std::uint64_t small_faults_ns = 0;
  std::uint64_t kept_small_faults_ns = 0;  // of pages that were just freed, which no host has taken
  std::uint64_t fastest_huge_fault_ns = 0;
  std::uint64_t slowest_huge_fault_ns = 0;

  friend bool operator==(const PageTrial&, const PageTrial&) = default;
};

}  // namespace memprof::perfdata
