// Finds the cheapest way to cut each of a series of fabric patterns into strips.

#include <stdint.h>
#include <stdio.h>

enum { kRows = 2300, kColumns = 3100, kPatterns = 18, kMarks = 9000000 };

static uint32_t cost[kRows][kColumns];

static void cut_at(int row, int column, uint32_t pattern) {
  const uint32_t above = cost[row - 1][column];
  const uint32_t left = cost[row][column - 1];
  const uint32_t waste = ((uint32_t)(row ^ column) * pattern) >> 27;
  cost[row][column] = (above < left ? above : left) + waste;
}

static uint32_t cheapest_cut(uint32_t pattern) {
#ifdef FIXED
  for (int row = 1; row < kRows; row++) {
    for (int column = 1; column < kColumns; column++) {
      cut_at(row, column, pattern);
    }
  }
#else
  for (int column = 1; column < kColumns; column++) {
    for (int row = 1; row < kRows; row++) {
      cut_at(row, column, pattern);
    }
  }
#endif
  return cost[kRows - 1][kColumns - 1];
}

static uint32_t next_pattern(uint32_t pattern) {
  for (int mark = 0; mark < kMarks; mark++) {
    pattern ^= pattern << 13;
    pattern ^= pattern >> 17;
    pattern ^= pattern << 5;
  }
  return pattern;
}

int main(void) {
  for (int row = 0; row < kRows; row++) {
    cost[row][0] = 16 * row;
  }
  for (int column = 0; column < kColumns; column++) {
    cost[0][column] = 16 * column;
  }
  uint32_t pattern = 2463534242U;
  uint64_t checksum = 0;
  for (int number = 0; number < kPatterns; number++) {
    pattern = next_pattern(pattern);
    checksum = checksum * 131 + cheapest_cut(pattern);
  }
  printf("%llu\n", (unsigned long long)checksum);
}
