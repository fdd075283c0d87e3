// One function only loads from random places in an array, and another only stores there.
// A second argument N makes the array 2^N bytes.

#include <sys/mman.h>

#include "known_answer.h"

#define ACCESSES_PER_TURN 20000

// Each index depends on the value before, so every miss is waited for in full.
HOT_FUNCTION uint64_t load_words(const uint64_t* words, int shift, uint64_t state) {
  for (long i = 0; i < ACCESSES_PER_TURN; ++i) {
    const uint64_t index = state >> shift;
    state = next_random(state) + words[index];
    // Stops the compiler from loading into the register that holds the index.
    __asm__ volatile("" : "+r"(state) : "r"(index));
  }
  return state;
}

HOT_FUNCTION uint64_t store_words(uint64_t* words, int shift, uint64_t state) {
  for (long i = 0; i < ACCESSES_PER_TURN; ++i) {
    state = next_random(state);
    words[state >> shift] = state;
  }
  return state;
}

int main(int argc, char** argv) {
  const long size_bits = argc > 2 ? strtol(argv[2], NULL, 10) : 27;
  if (size_bits < 4 || size_bits > 40) {
    fputs("the second argument must be from 4 to 40\n", stderr);
    return 2;
  }
  const size_t size = (size_t)1 << size_bits;
  // The kernel fills the pages, so that main makes no accesses of its own to them.
  uint64_t* words =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (words == MAP_FAILED) {
    perror("mmap");
    return 1;
  }
  announce("words", words, size);
  const int shift = 64 - (int)(size_bits - 3);
  const double end = thread_seconds() + seconds_argument(argc, argv);
  // Short turns keep the rate of each kind steady, which sampling at a frequency needs.
  for (uint64_t state = 1; thread_seconds() < end;) {
    state = store_words(words, shift, load_words(words, shift, state));
  }
  return 0;
}
