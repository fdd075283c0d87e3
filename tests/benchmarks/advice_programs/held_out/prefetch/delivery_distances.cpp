// Adds up the great-circle distances from several depots to the addresses of a list of deliveries.

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr std::size_t kAddresses = 7'000'000;
constexpr std::size_t kDeliveries = 1'500'000;
constexpr int kDepots = 6;

struct Place {
  double latitude;
  double longitude;
};

double kilometres(const Place& from, const Place& to) {
  const double north = std::sin((to.latitude - from.latitude) / 2);
  const double east = std::sin((to.longitude - from.longitude) / 2);
  const double chord =
      north * north + std::cos(from.latitude) * std::cos(to.latitude) * east * east;
  return 12742 * std::asin(std::sqrt(chord));
}

std::uint64_t metres_from(const Place& depot, const std::vector<Place>& addresses,
                          const std::vector<std::uint32_t>& deliveries) {
  std::uint64_t metres = 0;
  for (std::size_t stop = 0; stop < kDeliveries; ++stop) {
#ifdef FIXED
    if (stop + 16 < kDeliveries) {
      __builtin_prefetch(&addresses[deliveries[stop + 16]]);
    }
#endif
    metres += std::llround(1000 * kilometres(depot, addresses[deliveries[stop]]));
  }
  return metres;
}

}  // namespace

int main() {
  std::uint64_t seed = 99;
  const auto draw = [&seed] {
    seed = seed * 6364136223846793005U + 1;
    return static_cast<std::uint32_t>(seed >> 32);
  };
  std::vector<Place> addresses(kAddresses);
  for (Place& address : addresses) {
    address = {0.82 + draw() * 3e-11, 0.1 + draw() * 4e-11};
  }
  std::vector<std::uint32_t> deliveries(kDeliveries);
  for (std::uint32_t& delivery : deliveries) {
    delivery = draw() % kAddresses;
  }
  unsigned long long total = 0;
  for (int depot = 0; depot < kDepots; ++depot) {
    total += metres_from({0.83 + 0.02 * depot, 0.25 - 0.02 * depot}, addresses, deliveries);
  }
  std::printf("%llu\n", total);
}
