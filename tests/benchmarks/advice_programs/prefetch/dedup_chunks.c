// Counts the distinct chunks of a backup by their fingerprints, in an open-addressed set.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSlots = 1 << 23, kDistinct = 5000000, kBatch = 2048, kBatches = 16000, kAhead = 16 };

static uint64_t fingerprint(uint64_t chunk) {
  for (int round = 0; round < 12; ++round) {
    chunk = (chunk ^ chunk >> 30) * 0xbf58476d1ce4e5b9U + round;
  }
  return chunk | 1;
}

static size_t home_slot(uint64_t print) { return print >> 41; }

__attribute__((noinline)) static void read_batch(uint64_t* prints, uint64_t* state) {
  for (size_t i = 0; i < kBatch; ++i) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    prints[i] = fingerprint((*state >> 32) % kDistinct);
  }
}

__attribute__((noinline)) static uint64_t insert_batch(uint64_t* set, const uint64_t* prints) {
  uint64_t added = 0;
  for (size_t i = 0; i < kBatch; ++i) {
#ifdef FIXED
    if (i + kAhead < kBatch) {
      __builtin_prefetch(&set[home_slot(prints[i + kAhead])]);
    }
#endif
    size_t slot = home_slot(prints[i]);
    while (set[slot] != 0 && set[slot] != prints[i]) {
      slot = (slot + 1) % kSlots;
    }
    if (set[slot] == 0) {
      set[slot] = prints[i];
      ++added;
    }
  }
  return added;
}

int main(void) {
  uint64_t* set = calloc(kSlots, sizeof *set);
  uint64_t prints[kBatch];
  uint64_t state = 3;
  uint64_t checksum = 0;
  for (int batch = 0; batch < kBatches; ++batch) {
    read_batch(prints, &state);
    checksum = checksum * 33 + insert_batch(set, prints);
  }
  printf("%llu\n", (unsigned long long)checksum);
  return 0;
}
