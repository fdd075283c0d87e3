// Runs generated files through the large automaton of a virus scanner, and counts the matches.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kStates = 1 << 18, kSymbols = 256, kFileBytes = 16384, kFiles = 1650, kAlignment = 2 << 20 };

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

__attribute__((noinline)) static void decrypt(uint8_t* file, uint64_t key) {
  for (int i = 0; i < kFileBytes; i++) {
    for (int round = 0; round < 8; round++) {
      key = (key ^ (key >> 29)) * 0xbf58476d1ce4e5b9U + 1;
    }
    file[i] = key >> 56;
  }
}

__attribute__((noinline)) static uint64_t scan(const uint32_t* transitions, const uint8_t* file) {
  uint64_t matches = 0;
  size_t state = 0;
  for (int i = 0; i < kFileBytes; i++) {
    state = transitions[state * kSymbols + file[i]];
    matches += state % 512 == 0;
  }
  return matches;
}

int main(void) {
  size_t count = (size_t)kStates * kSymbols;
  uint32_t* transitions = aligned_alloc(kAlignment, count * sizeof *transitions);
  if (!transitions) {
    return 1;
  }
#ifdef FIXED
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  madvise((void*)((uintptr_t)transitions & -4096), count * sizeof *transitions, MADV_HUGEPAGE);
#endif
  uint64_t seed = 9;
  for (size_t i = 0; i < count; i++) {
    transitions[i] = next_random(&seed) % kStates;
  }
  static uint8_t file[kFileBytes];
  uint64_t checksum = 0;
  for (int i = 0; i < kFiles; i++) {
    decrypt(file, checksum + i);
    checksum = checksum * 31 + scan(transitions, file);
  }
  printf("%llu\n", (unsigned long long)checksum);
  free(transitions);
}
