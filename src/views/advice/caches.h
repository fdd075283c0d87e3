#pragma once

#include <cstdint>

#include "memprof/access/profile.h"

namespace memprof::advice {

// The caches of the recorded machine, or usual ones where the file does not say.
class Caches {
 public:
  explicit Caches(const access::Profile& profile);

  std::uint64_t last_level_bytes() const { return last_level_bytes_; }
  // What a random access to so many bytes waits on average, where one to RAM waits 1.
  double cost_of_random_access(double bytes) const;

 private:
  std::uint64_t own_bytes_;
  std::uint64_t last_level_bytes_;
  double last_level_cost_;
};

}  // namespace memprof::advice
