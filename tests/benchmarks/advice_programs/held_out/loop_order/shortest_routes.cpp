// Finds the cheapest fare from many home airports to all others, with up to three legs.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

constexpr size_t kAirports = 2600;
constexpr size_t kHomes = 18;
constexpr int kLegs = 3;

using Fares = std::vector<uint32_t>;

[[gnu::noinline]] static Fares AddLeg(const Fares& direct, const Fares& so_far) {
  Fares best = so_far;
#ifdef FIXED
  for (size_t via = 0; via < kAirports; ++via) {
    for (size_t to = 0; to < kAirports; ++to) {
#else
  for (size_t to = 0; to < kAirports; ++to) {
    for (size_t via = 0; via < kAirports; ++via) {
#endif
      best[to] = std::min(best[to], so_far[via] + direct[via * kAirports + to]);
    }
  }
  return best;
}

[[gnu::noinline]] static uint64_t ExpectedBookings(const Fares& fares) {
  double bookings = 0;
  for (const uint32_t fare : fares) {
    for (int budget = 1; budget <= 800; ++budget) {
      bookings += 1 / (1 + std::exp((static_cast<double>(fare) - budget) / 75));
    }
  }
  return static_cast<uint64_t>(bookings);
}

int main() {
  std::minstd_rand random(5);
  Fares direct(kAirports * kAirports);
  for (uint32_t& fare : direct) {
    fare = 30 + random() % 3000;
  }
  uint64_t checksum = 0;
  for (size_t home = 0; home < kHomes; ++home) {
    Fares fares(kAirports, 1'000'000);
    fares[home] = 0;
    for (int leg = 0; leg < kLegs; ++leg) {
      fares = AddLeg(direct, fares);
    }
    checksum = checksum * 31 + ExpectedBookings(fares);
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
