// Enciphers a stream with a large substitution table, feeding each output into the next look-up.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kEntries = 1 << 25, kWords = 30000000, kRounds = 8, kAlignment = 2 << 20 };

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
  return value ^ value >> 29;
}

static uint64_t* make_table(uint64_t key) {
  size_t bytes = (size_t)kEntries * sizeof(uint64_t);
  uint64_t* table = aligned_alloc(kAlignment, bytes);
  if (!table) {
    return NULL;
  }
#ifdef FIXED
  madvise((void*)((uintptr_t)table & -4096), bytes, MADV_HUGEPAGE);
#endif
  for (size_t at = 0; at < kEntries; ++at) {
    table[at] = mix(key + at);
  }
  return table;
}

__attribute__((noinline)) static uint64_t encipher(const uint64_t* table, uint64_t word,
                                                   uint64_t feedback) {
  uint64_t block = word ^ feedback;
  for (int round = 0; round < kRounds; ++round) {
    block = mix(block + round);
  }
  return block + table[block % kEntries];
}

int main(void) {
  uint64_t* table = make_table(0x5eed);
  if (!table) {
    return 1;
  }
  uint64_t feedback = 0;
  uint64_t digest = 0;
  for (uint64_t word = 0; word < kWords; ++word) {
    feedback = encipher(table, word, feedback);
    digest ^= feedback;
  }
  printf("%llu\n", (unsigned long long)digest);
  free(table);
}
