// Reads two fields of each struct in a large array, and spends its time dividing them.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct Fraction {
  uint64_t numerator;
  uint64_t denominator;
  char label[48];
};

enum { kFractions = 600000, kRounds = 12 };

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

static uint64_t common_divisor(uint64_t left, uint64_t right) {
  while (right != 0) {
    const uint64_t rest = left % right;
    left = right;
    right = rest;
  }
  return left;
}

int main(void) {
  struct Fraction* fractions = calloc(kFractions, sizeof *fractions);
  for (uint64_t index = 0; index < kFractions; ++index) {
    fractions[index].numerator = mix(2 * index + 1);
    fractions[index].denominator = mix(2 * index + 2);
  }
  uint64_t checksum = 0;
  for (uint64_t round = 0; round < kRounds; ++round) {
    for (uint64_t index = 0; index < kFractions; ++index) {
      checksum += common_divisor(fractions[index].numerator + round, fractions[index].denominator);
    }
  }
  printf("%llu\n", (unsigned long long)checksum);
  free(fractions);
  return 0;
}
