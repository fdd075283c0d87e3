#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/timeline/timeline.h"
#include "memprof/views/c2c/contention.h"

namespace memprof::c2c {

// The recorded machine's, or twice that to take aligned pairs of lines as one.
inline std::uint32_t line_size_of(const access::Profile& profile, bool pair_lines) {
  return perfdata::cache_line_size(profile.recording().features()) * (pair_lines ? 2 : 1);
}

struct LinePlace {
  LineId line{};
  std::uint32_t offset = 0;
  // Changes when private memory is mapped anew. Zero for shared memory, which outlives mappings.
  std::uint32_t mapping = 0;
  bool is_shared = false;
};

// Finds the line of an access. Each worker needs its own.
class LineFinder {
 public:
  // The analysis has read its history, and must outlive this. `line_size` is a power of two.
  LineFinder(const query::Analysis& analysis, std::uint32_t line_size);

  // It has an address, which may be borrowed, and a thread, and it is not a guest's.
  static bool has_line(const access::Access& access) {
    return access.place() != 0 && access.tid != abi::kAbsent &&
           access.mode <= abi::CpuMode::kUser &&
           (access.pid != abi::kAbsent || access::is_kernel_address(access.addr));
  }

  std::optional<LinePlace> find(const access::Access& access) {
    if (!has_line(access)) {
      return std::nullopt;
    }
    if (!last_.holds(access)) {
      last_ = mapping_of(access);
    }
    return LinePlace{LineId{(access.addr & ~offset_mask_) + last_.to_line},
                     static_cast<std::uint32_t>(access.addr & offset_mask_), last_.mapping,
                     last_.is_shared};
  }

 private:
  struct CachedMapping {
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

  CachedMapping mapping_of(const access::Access& access);
  CachedMapping look_up(const access::Access& access) const;

  const timeline::Timeline& timeline_;
  std::uint64_t offset_mask_;
  CachedMapping last_;
  std::vector<CachedMapping> by_large_page_;
  std::vector<CachedMapping> by_small_page_;
};

}  // namespace memprof::c2c
