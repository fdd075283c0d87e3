// Prices a large book of options in order, at several rates of interest.

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct Option {
  double spot;
  double strike;
  double years;
  double volatility;
};

enum { kOptions = 1000000, kRates = 26 };

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

static double normal_cdf(double x) { return erfc(-x / sqrt(2)) / 2; }

static double call_price(const struct Option* option, double rate) {
  double spread = option->volatility * sqrt(option->years);
  double upper = (log(option->spot / option->strike) + rate * option->years) / spread + spread / 2;
  return option->spot * normal_cdf(upper) -
         option->strike * exp(-rate * option->years) * normal_cdf(upper - spread);
}

int main(void) {
  struct Option* book = malloc(kOptions * sizeof *book);
  if (!book) {
    return 1;
  }
  uint64_t state = 11;
  for (int i = 0; i < kOptions; i++) {
    book[i].spot = 80 + (double)(next_random(&state) % 40);
    book[i].strike = 80 + (double)(next_random(&state) % 40);
    book[i].years = (double)(1 + next_random(&state) % 36) / 12;
    book[i].volatility = (double)(10 + next_random(&state) % 40) / 100;
  }
  double total = 0;
  for (int rate = 0; rate < kRates; rate++) {
    for (int i = 0; i < kOptions; i++) {
      total += call_price(&book[i], rate * 0.005);
    }
  }
  printf("%.0f\n", total);
  free(book);
}
