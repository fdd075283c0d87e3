// Two threads throw three dice again and again, and count the sums in one histogram.

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

enum { kThrows = 50000000, kDice = 3, kSums = 6 * kDice + 1 };

static atomic_uint histogram[kSums];

static unsigned roll(uint64_t* state) {
  *state ^= *state << 13;
  *state ^= *state >> 7;
  *state ^= *state << 17;
  return 1 + (unsigned)((*state >> 32) * 6 >> 32);
}

static void* play(void* seed) {
  uint64_t state = (uintptr_t)seed * 0x9e3779b97f4a7c15;
#ifdef FIXED
  unsigned counts[kSums] = {0};
#else
  atomic_uint* const counts = histogram;
#endif
  for (int throw = 0; throw < kThrows; ++throw) {
    unsigned sum = 0;
    for (int die = 0; die < kDice; ++die) {
      sum += roll(&state);
    }
    ++counts[sum];
  }
#ifdef FIXED
  for (int sum = 0; sum < kSums; ++sum) {
    histogram[sum] += counts[sum];
  }
#endif
  return NULL;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, play, (void*)1);
  play((void*)2);
  pthread_join(other, NULL);
  uint64_t checksum = 0;
  for (int sum = 0; sum < kSums; ++sum) {
    checksum = checksum * 31 + histogram[sum];
  }
  printf("%lu\n", checksum);
}
