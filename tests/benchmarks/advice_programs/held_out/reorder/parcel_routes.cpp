// Sends parcels from depot to depot, where each depot's state picks the next, and then audits the
// depots.

#include <cstdint>
#include <cstdio>
#include <vector>

#if defined(FIXED) && __has_include("advised.h")
#include "advised.h"
#elif defined(FIXED)
struct Depot {
  uint32_t handled;
  uint32_t fee;
  uint32_t backlog;
  uint32_t region;
  char name[68];
  char street[68];
  char manager[68];
  char opening_hours[100];
};
#else
struct Depot {
  uint32_t handled;
  char name[68];
  uint32_t fee;
  char street[68];
  uint32_t backlog;
  char manager[68];
  uint32_t region;
  char opening_hours[100];
};
#endif

constexpr uint32_t kDepots = 60000;
constexpr int kParcels = 200000;
constexpr int kHops = 50;

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

[[gnu::noinline]] static uint64_t print_label(uint64_t parcel) {
  for (int round = 0; round < 150; round++) {
    parcel = (parcel ^ (parcel >> 29)) * 0xbf58476d1ce4e5b9U + 1;
  }
  return parcel;
}

[[gnu::noinline]] static uint64_t deliver(std::vector<Depot>& depots, uint64_t label) {
  uint64_t cost = 0;
  for (int hop = 0; hop < kHops; hop++) {
    Depot& depot = depots[next_random(&label) % kDepots];
    depot.handled++;
    cost += depot.fee;
    depot.backlog = (depot.backlog + depot.fee) % 1024;
    label += depot.region + depot.backlog + depot.handled;
  }
  return cost;
}

int main() {
  std::vector<Depot> depots(kDepots);
  uint64_t state = 2;
  for (Depot& depot : depots) {
    depot.fee = next_random(&state) % 90;
    depot.region = next_random(&state) % 500;
    std::snprintf(depot.name, sizeof depot.name, "Depot %u", depot.region);
  }
  uint64_t checksum = 0;
  for (int parcel = 0; parcel < kParcels; parcel++) {
    checksum += deliver(depots, print_label(checksum + parcel));
  }
  for (const Depot& depot : depots) {
    checksum = checksum * 31 + depot.handled + (depot.name[6] == '1');
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
