// Uses a few scattered fields of large structs, but so few structs that they stay in the cache.

#include <cstdint>
#include <cstdio>
#include <vector>

struct Drone {
  double height;
  char name[120];
  double climb;
  char route[112];
  std::uint64_t landings;
};

namespace {

constexpr int kDrones = 60;
constexpr int kSteps = 28'000'000;

[[gnu::noinline]] void step(std::vector<Drone>& drones) {
  for (Drone& drone : drones) {
    drone.climb -= 0.01;
    drone.height += drone.climb;
    if (drone.height < 0) {
      drone.height = 0;
      drone.climb = 2 + static_cast<double>(++drone.landings % 7);
    }
  }
}

}  // namespace

int main() {
  std::vector<Drone> drones(kDrones);
  for (int index = 0; index < kDrones; ++index) {
    drones[index].height = 10.0 * index;
  }
  for (int count = 0; count < kSteps; ++count) {
    step(drones);
  }
  std::uint64_t checksum = 0;
  for (const Drone& drone : drones) {
    checksum += drone.landings;
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
