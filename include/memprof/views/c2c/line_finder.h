#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/timeline/timeline.h"

namespace memprof::c2c {

// One line of memory, through whichever process and address it is reached: its place in an address
// space or in a shared file, plus a 64-bit hash of which that is.
using LineId = std::uint64_t;

struct LinePlace {
  LineId line = 0;
  std::uint32_t offset = 0;
  // Changes when private memory is mapped anew. Zero for shared memory, which outlives mappings.
  std::uint32_t mapping = 0;
  bool is_shared = false;
};

// Finds the line of an access. Each worker needs its own.
class LineFinder {
 public:
  // `line_size` is a power of two. The timeline must outlive this.
  LineFinder(const timeline::Timeline& timeline, std::uint32_t line_size);

  // Nothing for an access with no address or no thread, or a guest's. A borrowed address counts.
  std::optional<LinePlace> find(const access::Access& access);

 private:
  struct Stretch {
    std::uint64_t pid = ~std::uint64_t{0};
    timeline::Range addresses;
    timeline::Range times;
    std::uint64_t to_line = 0;  // added to the address of a line, it gives the id
    std::uint32_t mapping = 0;
    bool is_shared = false;

    bool holds(const access::Access& access) const {
      return pid == access.pid && addresses.contains(access.addr) &&
             times.contains(access.data_clock);
    }
  };

  const Stretch& stretch_of(const access::Access& access);
  Stretch look_up(const access::Access& access) const;

  const timeline::Timeline& timeline_;
  std::uint64_t offset_mask_;
  std::vector<Stretch> by_large_page_;
  std::vector<Stretch> by_small_page_;
};

}  // namespace memprof::c2c
