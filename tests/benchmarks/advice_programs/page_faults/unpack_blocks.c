// Unpacks the blocks of an archive one by one, and hashes what each holds.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kBlockWords = 6 << 20, kBlocks = 30 };

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

__attribute__((noinline)) static void unpack(uint64_t* words, uint64_t state) {
  for (size_t word = 0; word < kBlockWords; ++word) {
    state = mix(state + word);
    words[word] = state;
  }
}

__attribute__((noinline)) static uint64_t hash(const uint64_t* words) {
  uint64_t state = 0;
  for (size_t word = 0; word < kBlockWords; ++word) {
    state = mix(state ^ words[word]);
  }
  return state;
}

int main(void) {
  uint64_t checksum = 0;
#ifdef FIXED
  uint64_t* words = malloc(kBlockWords * sizeof *words);
#endif
  for (uint64_t block = 0; block < kBlocks; ++block) {
#ifndef FIXED
    uint64_t* words = malloc(kBlockWords * sizeof *words);
#endif
    unpack(words, block);
    checksum += hash(words);
#ifndef FIXED
    free(words);
#endif
  }
  printf("%llu\n", (unsigned long long)checksum);
  return 0;
}
