// Data that is never used again makes each resource get the chunk that the hot data then shares.

#include <memory_resource>
#include <new>
#include <vector>

#include "truth.h"

constexpr long kCount = 8192;

struct Cold {
  long unused[8];
};

DEFINE_STEP(step_monotonic)
DEFINE_STEP(step_pooled)

int main(int argc, char** argv) {
  std::pmr::monotonic_buffer_resource monotonic(std::size_t{1} << 20);
  const std::pmr::vector<Cold> cold(1, &monotonic);
  std::pmr::vector<Particle> first(kCount, &monotonic);
  announce_step("step_monotonic", first.data(), kCount,
                "Particle in a std::pmr::monotonic_buffer_resource");

  constexpr long kFew = 64;
  std::pmr::unsynchronized_pool_resource pool;
  const std::pmr::vector<Cold> also_cold(kFew, &pool);
  std::pmr::vector<Particle> second(kFew, &pool);
  announce_step("step_pooled", second.data(), kFew,
                "Particle in a std::pmr::unsynchronized_pool_resource");
  REPEAT_FOR(seconds_argument(argc, argv)) {
    step_monotonic(first.data(), kCount);
    for (long done = 0; done < kCount; done += kFew) {
      step_pooled(second.data(), kFew);
    }
  }
  return 0;
}
