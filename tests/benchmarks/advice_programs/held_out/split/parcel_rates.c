// Prices a day's parcels under many tariffs, and prints a digest of the labels.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef FIXED
#include "advised.h"
#else
struct parcel {
  uint64_t tracking;
  char sender[40];
  uint32_t grams;
  char recipient[44];
  char street[48];
  uint16_t zone;
  char postcode[14];
};
#endif

enum { kParcels = 600000, kZones = 16, kTariffs = 170, kLabels = 2500000 };

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

__attribute__((noinline)) static uint64_t revenue(const struct parcel* parcels,
                                                  const uint32_t* cents_per_step) {
  uint64_t cents = 0;
  for (size_t i = 0; i < kParcels; ++i) {
    cents += (parcels[i].grams / 512 + 1) * cents_per_step[parcels[i].zone];
  }
  return cents;
}

__attribute__((noinline)) static uint64_t label_digest(uint64_t digest) {
  for (uint64_t label = 0; label < kLabels; ++label) {
    digest = (digest ^ digest >> 27 ^ label) * 0x100000001b3U;
  }
  return digest;
}

int main(void) {
  uint64_t state = 7;
  struct parcel* parcels = calloc(kParcels, sizeof *parcels);
#ifdef FIXED
  struct parcel_cold* details = calloc(kParcels, sizeof *details);
#else
  struct parcel* details = parcels;
#endif
  for (size_t i = 0; i < kParcels; ++i) {
    parcels[i].grams = next_random(&state) % 20000;
    parcels[i].zone = next_random(&state) % kZones;
    details[i].tracking = next_random(&state);
    details[i].recipient[0] = 'A' + i % 26;
  }
  uint64_t checksum = 0;
  for (int tariff = 0; tariff < kTariffs; ++tariff) {
    uint32_t cents_per_step[kZones];
    for (int zone = 0; zone < kZones; ++zone) {
      cents_per_step[zone] = 40 + next_random(&state) % 200;
    }
    checksum = label_digest(checksum + revenue(parcels, cents_per_step));
    checksum += details[checksum % kParcels].tracking;
  }
  printf("%llu\n", (unsigned long long)checksum);
  return 0;
}
