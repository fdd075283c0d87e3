// Linked into a program, or built as a library for loading.c to load.

#include "walk.h"

#ifndef ALIGNMENT
#define ALIGNMENT 16
#endif

long seeded = 1;
struct Cell zeroed_cells[kCells] __attribute__((aligned(ALIGNMENT)));

#ifdef __cplusplus
extern "C" {
#endif

long walk_bss(void) { return seeded + walk(zeroed_cells); }

long walk_heap(void) {
  struct Cell* const cells = (struct Cell*)calloc(kCells, sizeof(struct Cell));
  const long sum = walk(cells);
  free(cells);
  return sum;
}

#ifdef __cplusplus
}
#endif
