// Bills a town's water meters under many trial tariffs.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef FIXED
#include "advised.h"
#else
struct Meter {
  uint64_t serial;
  char owner[48];
  uint32_t litres;
  uint32_t band;
  char street[96];
  double latitude;
  double longitude;
  uint64_t installed;
};
#endif

enum { kMeters = 300000, kTariffs = 220, kBands = 8 };

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
  return value ^ value >> 29;
}

__attribute__((noinline)) static uint64_t revenue(const struct Meter* meters,
                                                  const uint64_t* prices) {
  uint64_t total = 0;
  for (int at = 0; at < kMeters; ++at) {
    total += meters[at].litres * prices[meters[at].band] / 1000;
  }
  return total;
}

int main(void) {
  struct Meter* meters = calloc(kMeters, sizeof *meters);
  if (!meters) {
    return 1;
  }
#ifdef FIXED
  struct MeterCold* details = calloc(kMeters, sizeof *details);
  if (!details) {
    return 1;
  }
#else
  struct Meter* details = meters;
#endif
  for (int at = 0; at < kMeters; ++at) {
    details[at].serial = mix(at);
    snprintf(details[at].owner, sizeof details[at].owner, "household %d", at);
    meters[at].litres = mix(at + 1) % 90000;
    meters[at].band = mix(at + 2) % kBands;
  }
  uint64_t state = 1;
  for (int tariff = 0; tariff < kTariffs; ++tariff) {
    uint64_t prices[kBands];
    for (int band = 0; band < kBands; ++band) {
      for (int draw = 0; draw < 120000; ++draw) {
        state = mix(state + draw);
      }
      prices[band] = state % 500;
    }
    state += revenue(meters, prices);
  }
  printf("%llu %s\n", (unsigned long long)state, details[state % kMeters].owner);
  free(meters);
}
