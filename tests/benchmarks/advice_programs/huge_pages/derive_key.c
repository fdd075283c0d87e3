// Derives a key as memory-hard functions do: each word of a large table decides which is next.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kWords = 1 << 26, kSteps = 27000000 };

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

int main(void) {
  const size_t bytes = kWords * sizeof(uint64_t);
  uint64_t* data = malloc(bytes);
#ifdef FIXED
  madvise((void*)((uintptr_t)data & -4096), bytes, MADV_HUGEPAGE);
#endif
  uint64_t key = 1;
  for (size_t word = 0; word < kWords; ++word) {
    key = mix(key + word);
    data[word] = key;
  }
  for (uint64_t step = 0; step < kSteps; ++step) {
    key = mix(key + data[key % kWords]);
  }
  printf("%llu\n", (unsigned long long)key);
  return 0;
}
