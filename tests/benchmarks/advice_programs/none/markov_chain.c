// Steps a Markov chain. It walks its matrix by columns, but the matrix fits in the first cache.

#include <stdio.h>

enum { kStates = 50, kSteps = 1400000 };

static double transitions[kStates][kStates];

__attribute__((noinline)) static void step(const double* before, double* after) {
  for (int to = 0; to < kStates; ++to) {
    double sum = 0;
    for (int from = 0; from < kStates; ++from) {
      sum += before[from] * transitions[from][to];
    }
    after[to] = sum;
  }
}

int main(void) {
  for (int from = 0; from < kStates; ++from) {
    double total = 0;
    for (int to = 0; to < kStates; ++to) {
      transitions[from][to] = 1 + (from * 7 + to * to) % 13;
      total += transitions[from][to];
    }
    for (int to = 0; to < kStates; ++to) {
      transitions[from][to] /= total;
    }
  }
  double shares[2][kStates] = {{1}};
  for (int count = 0; count < kSteps; ++count) {
    step(shares[count % 2], shares[1 - count % 2]);
  }
  printf("%.6f\n", shares[0][7]);
  return 0;
}
