// Each of 200,000 blocks is resized once, when it is old, and then read.
#include <stdlib.h>
#include <time.h>

enum { kBlocks = 200000 };

static long* volatile blocks[kBlocks];

int main(void) {
  for (int index = 0; index < kBlocks; ++index) {
    blocks[index] = calloc(1, 32);
  }
  for (int index = 0; index < kBlocks; ++index) {
    blocks[index] = realloc(blocks[index], 128);
  }
  volatile long sum = 0;
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
    for (long index = 0; index < kBlocks; ++index) {
      sum += blocks[index * 7919 % kBlocks][0];
    }
  }
  return 0;
}
