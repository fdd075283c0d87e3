#pragma once

#include <cstdint>
#include <set>
#include <tuple>

#include "memprof/access/access.h"

namespace memprof::advice {

// What the addresses of an instruction's ticks show, for where no burst does. It keeps the earliest
// ones, so it is the same however they are shared out.
class SampledAddresses {
 public:
  void add(const access::Access& tick);
  void merge(SampledAddresses& other);

  // Ticks are far apart, but those of a scan still go one way, except where it starts again.
  bool move_one_way() const;
  // The bytes of the lines that are in use, given that all the objects take `allocated` bytes. That
  // is zero if it is not known, and so is the result if nothing tells.
  std::uint64_t working_set(std::uint64_t allocated) const;

 private:
  void keep_earliest();

  std::set<std::tuple<std::uint64_t, std::uint32_t, std::uint64_t>>
      ticks_;  // time, thread, address
};

}  // namespace memprof::advice
