// Prices a large book of call options in order, at several interest rates.

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct option {
  double spot;
  double strike;
  double years;
  double volatility;
};

enum { kOptions = 1000000, kRates = 24 };

static double uniform(uint64_t* state, double low, double high) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return low + (high - low) * (double)(*state >> 11) / 0x1p53;
}

static double normal_cdf(double x) { return erfc(-x / sqrt(2)) / 2; }

static double call_price(const struct option* option, double rate) {
  const double spread = option->volatility * sqrt(option->years);
  const double d1 =
      (log(option->spot / option->strike) + rate * option->years) / spread + spread / 2;
  return option->spot * normal_cdf(d1) -
         option->strike * exp(-rate * option->years) * normal_cdf(d1 - spread);
}

int main(void) {
  uint64_t state = 13;
  struct option* book = malloc(kOptions * sizeof *book);
  for (size_t i = 0; i < kOptions; ++i) {
    book[i].spot = uniform(&state, 50, 150);
    book[i].strike = uniform(&state, 50, 150);
    book[i].years = uniform(&state, 0.1, 3);
    book[i].volatility = uniform(&state, 0.1, 0.6);
  }
  double checksum = 0;
  for (int step = 0; step < kRates; ++step) {
    for (size_t i = 0; i < kOptions; ++i) {
      checksum += call_price(&book[i], step * 0.0025);
    }
  }
  printf("%.2f\n", checksum);
  free(book);
  return 0;
}
