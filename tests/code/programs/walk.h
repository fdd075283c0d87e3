// The work that each program here is sampled in. It is C, and C++ too.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kCells = 1 << 20 };

struct Cell {
  long key;
  long value;
};

// Tests that attach set WALK_SECONDS, and end the program themselves.
static inline double walk_seconds(void) {
  const char* const seconds = getenv("WALK_SECONDS");
  return seconds != NULL ? atof(seconds) : 0.25;
}

__attribute__((always_inline)) static inline long walk(volatile struct Cell* cells) {
  for (long index = 0; index < kCells; index += 256) {
    cells[index].value = 2;
  }
  puts("walking");
  fflush(stdout);
  const clock_t end = clock() + (clock_t)(walk_seconds() * CLOCKS_PER_SEC);
  unsigned long state = 1;
  long sum = 0;
  while (clock() < end) {
    for (int step = 0; step < 100000; ++step) {
      state = state * 6364136223846793005UL + 1 + (unsigned long)(sum & 1);
      volatile struct Cell* cell = &cells[state >> 44];
      __asm__ volatile("" : "+r"(cell));
      sum += cell->value;
      __asm__ volatile(""
                       :
                       : "r"(cell), "r"(sum));  // The timer needs the address to outlast the load.
    }
  }
  return sum;
}
