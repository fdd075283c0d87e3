// Adds up the great-circle distance from an airport to the address of each taxi trip.

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct Address {
  double latitude;
  double longitude;
};

enum { kAddresses = 4000000, kTrips = 1000000, kDays = 9 };

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

static double kilometres(double latitude, double longitude) {
  double north = sin((latitude - 0.71) / 2);
  double east = sin((longitude - 0.2) / 2);
  return 12742 * asin(sqrt(north * north + cos(latitude) * cos(0.71) * east * east));
}

__attribute__((noinline)) static double total_distance(const struct Address* addresses,
                                                       const uint32_t* trips) {
  double total = 0;
  for (int i = 0; i < kTrips; i++) {
#ifdef FIXED
    if (i + 8 < kTrips) {
      __builtin_prefetch(&addresses[trips[i + 8]]);
    }
#endif
    const struct Address* address = &addresses[trips[i]];
    total += kilometres(address->latitude, address->longitude);
  }
  return total;
}

int main(void) {
  struct Address* addresses = malloc(kAddresses * sizeof *addresses);
  uint32_t* trips = malloc(kTrips * sizeof *trips);
  if (!addresses || !trips) {
    abort();
  }
  uint64_t state = 5;
  for (int i = 0; i < kAddresses; i++) {
    addresses[i].latitude = 0.7 + (double)(next_random(&state) % 20000) / 1e6;
    addresses[i].longitude = 0.19 + (double)(next_random(&state) % 20000) / 1e6;
  }
  double total = 0;
  for (int day = 0; day < kDays; day++) {
    for (int i = 0; i < kTrips; i++) {
      trips[i] = next_random(&state) % kAddresses;
    }
    total += total_distance(addresses, trips);
  }
  printf("%.0f\n", total);
  free(trips);
  free(addresses);
}
