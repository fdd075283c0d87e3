#pragma once

#include <cstdint>

#include "memprof/access/profile.h"
#include "memprof/access/wait.h"

namespace memprof::advice {

// The caches of the recorded machine, or usual ones where the file does not say.
class Caches {
 public:
  explicit Caches(const access::Profile& profile);

  // Whether accesses that range over so many bytes are sure to wait.
  bool are_outgrown_by(std::uint64_t bytes) const;
  // The bytes that the last level holds of data that is `bytes` large, by how random accesses to it
  // waited. Other programs and other guests may leave a tenth of its size.
  double room_in_last_level(const access::WaitSum& wait, double bytes) const;
  // What a random access to so many bytes waits on average, where one to RAM waits 1.
  double cost_of_random_access(double bytes, double room_in_last_level,
                               double share_of_own = 1) const;

 private:
  std::uint64_t own_bytes_;
  std::uint64_t last_level_bytes_;
  double last_level_cost_;
};

}  // namespace memprof::advice
