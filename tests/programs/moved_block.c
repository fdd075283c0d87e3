// Stores to a block that mremap has moved to where a file was. The kernel reports neither step.

#define _GNU_SOURCE

#include <fcntl.h>
#include <sys/mman.h>

#include "known_answer.h"

#define INDEX_BITS 20
#define BLOCK_BYTES (sizeof(uint64_t) << INDEX_BITS)

HOT_FUNCTION uint64_t scatter(volatile uint64_t* block, uint64_t state, long count) {
  for (long i = 0; i < count; ++i) {
    state = next_random(state);
    block[state >> (64 - INDEX_BITS)] = state;
  }
  return state;
}

int main(int argc, char** argv) {
  void* small = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void* file = mmap(NULL, BLOCK_BYTES, PROT_READ, MAP_PRIVATE, open(argv[0], O_RDONLY), 0);
  uint64_t* block = mremap(small, 1, BLOCK_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, file);
  if (block == MAP_FAILED) {
    perror("mremap");
    return 1;
  }
  announce("block", block, BLOCK_BYTES);
  const double end = thread_seconds() + seconds_argument(argc, argv);
  for (uint64_t state = 1; thread_seconds() < end;) {
    state = scatter(block, state, 100000);
  }
  return 0;
}
