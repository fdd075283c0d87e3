// Loads from random places in an array that is larger than the caches.

#include "known_answer.h"

#define INDEX_BITS 24
#define WORDS_PER_PAGE 512

uint64_t table[1 << INDEX_BITS];

// Each index depends on the value before, so every miss is waited for in full.
HOT_FUNCTION uint64_t gather(uint64_t state, long count) {
  for (long i = 0; i < count; ++i) {
    const uint64_t index = state >> (64 - INDEX_BITS);
    state = next_random(state) + table[index];
    // Stops the compiler from loading into the register that holds the index.
    __asm__ volatile("" : "+r"(state) : "r"(index));
  }
  return state;
}

int main(int argc, char** argv) {
  announce("table", table, sizeof table);
  // Pages that were never written would all be the same page of zeros.
  for (size_t i = 0; i < sizeof table / sizeof table[0]; i += WORDS_PER_PAGE) {
    table[i] = i;
  }
  const double end = thread_seconds() + seconds_argument(argc, argv);
  for (uint64_t state = 1; thread_seconds() < end;) {
    state = gather(state, 100000);
  }
  return 0;
}
