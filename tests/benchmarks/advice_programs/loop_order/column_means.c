// Centres each column of a table of measurements, which is stored by rows.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kRows = 6000, kColumns = 3000, kRounds = 8 };

static void sum_columns(const int32_t* table, int64_t* sums) {
#ifdef FIXED
  for (size_t row = 0; row < kRows; ++row) {
    for (size_t column = 0; column < kColumns; ++column) {
#else
  for (size_t column = 0; column < kColumns; ++column) {
    for (size_t row = 0; row < kRows; ++row) {
#endif
      const int32_t value = table[row * kColumns + column];
      sums[column] += value > 0 ? value : -value / 3;
    }
  }
}

// Stands for the rest of the analysis.
static uint64_t fit(const int64_t* sums) {
  uint64_t state = 1;
  for (int pass = 0; pass < 4000; ++pass) {
    for (size_t column = 0; column < kColumns; ++column) {
      state = (state ^ (uint64_t)sums[column]) * 0x9e3779b97f4a7c15U;
      state ^= state >> 29;
    }
  }
  return state;
}

int main(void) {
  int32_t* table = malloc(sizeof *table * kRows * kColumns);
  int64_t* sums = calloc(kColumns, sizeof *sums);
  for (size_t cell = 0; cell < (size_t)kRows * kColumns; ++cell) {
    table[cell] = (int32_t)(cell * 2654435761U >> 12 & 1023) - 100;
  }
  uint64_t checksum = 0;
  for (int round = 0; round < kRounds; ++round) {
    sum_columns(table, sums);
    checksum += fit(sums);
  }
  printf("%llu\n", (unsigned long long)checksum);
  free(sums);
  free(table);
  return 0;
}
