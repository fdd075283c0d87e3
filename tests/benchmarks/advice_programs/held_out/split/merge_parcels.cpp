// Estimates how large estates grow when the parcels of a land register are joined at random.

#include <cstdint>
#include <cstdio>
#include <utility>
#include <vector>

#ifdef FIXED
#include "advised.h"
#else
struct Parcel {
  char owner[56];
  std::uint32_t joined_to;
  std::uint32_t square_metres;
  double corners[12];
  std::uint64_t deed;
  char district[32];
};
#endif

namespace {

constexpr std::uint32_t kParcels = 180'000;
constexpr int kTrials = 110;

std::uint32_t draw(std::uint64_t& seed) {
  seed = seed * 2862933555777941757U + 3037000493U;
  return static_cast<std::uint32_t>((seed >> 32) * kParcels >> 32);
}

std::uint32_t estate_of(std::vector<Parcel>& parcels, std::uint32_t number) {
  while (parcels[number].joined_to != number) {
    number = parcels[number].joined_to = parcels[parcels[number].joined_to].joined_to;
  }
  return number;
}

std::uint32_t run_trial(std::vector<Parcel>& parcels, std::uint64_t seed) {
  for (std::uint32_t number = 0; number < kParcels; ++number) {
    parcels[number].joined_to = number;
    parcels[number].square_metres = 300 + number % 900;
  }
  for (std::uint32_t sale = 0; sale < kParcels; ++sale) {
    std::uint32_t buyer = estate_of(parcels, draw(seed));
    std::uint32_t seller = estate_of(parcels, draw(seed));
    if (parcels[buyer].square_metres < parcels[seller].square_metres) {
      std::swap(buyer, seller);
    }
    if (buyer != seller) {
      parcels[seller].joined_to = buyer;
      parcels[buyer].square_metres += parcels[seller].square_metres;
    }
  }
  return estate_of(parcels, draw(seed));
}

}  // namespace

int main() {
  std::vector<Parcel> parcels(kParcels);
#ifdef FIXED
  std::vector<ParcelCold> records(kParcels);
#else
  std::vector<Parcel>& records = parcels;
#endif
  for (std::uint32_t number = 0; number < kParcels; ++number) {
    records[number].deed = 7'000'000 + 13 * number;
  }
  unsigned long long checksum = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::uint32_t estate = run_trial(parcels, trial);
    checksum = checksum * 33 + parcels[estate].square_metres + records[estate].deed;
  }
  std::printf("%llu\n", checksum);
}
