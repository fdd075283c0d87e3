// Runs a signal through a recurrent layer with integer weights.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

constexpr size_t kUnits = 2200;
constexpr int kSteps = 50;

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

[[gnu::noinline]] static void multiply(const std::vector<int32_t>& weights,
                                       const std::vector<int32_t>& inputs,
                                       std::vector<int32_t>& sums) {
  std::ranges::fill(sums, 0);
#ifdef FIXED
  for (size_t from = 0; from < kUnits; from++) {
    for (size_t to = 0; to < kUnits; to++) {
      sums[to] += inputs[from] * weights[from * kUnits + to];
    }
  }
#else
  for (size_t to = 0; to < kUnits; to++) {
    for (size_t from = 0; from < kUnits; from++) {
      sums[to] += inputs[from] * weights[from * kUnits + to];
    }
  }
#endif
}

[[gnu::noinline]] static int32_t settle(int32_t sum) {
  double level = 0;
  for (int round = 0; round < 60; round++) {
    level = std::tanh(sum / 20000.0 + 0.4 * level);
  }
  return static_cast<int32_t>(level * 100);
}

int main() {
  uint64_t state = 3;
  std::vector<int32_t> weights(kUnits * kUnits);
  for (int32_t& weight : weights) {
    weight = static_cast<int32_t>(next_random(&state) % 31) - 15;
  }
  std::vector<int32_t> levels(kUnits, 50);
  std::vector<int32_t> sums(kUnits);
  uint64_t checksum = 0;
  for (int step = 0; step < kSteps; step++) {
    multiply(weights, levels, sums);
    std::ranges::transform(sums, levels.begin(), settle);
    for (int32_t level : levels) {
      checksum = checksum * 31 + level;
    }
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
