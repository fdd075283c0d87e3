// Fits harmonics to the readings of a tide gauge, which arrive out of order and are kept sorted by
// time.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <map>
#include <ranges>
#include <vector>

#ifdef FIXED
// A B-tree's wide leaves, each under the lowest time that it may hold.
using Reading = std::pair<uint64_t, double>;
using Readings = std::map<uint64_t, std::vector<Reading>>;

static void insert(Readings& readings, Reading reading) {
  auto& leaf =
      readings.empty() ? readings[0] : std::prev(readings.upper_bound(reading.first))->second;
  leaf.insert(std::ranges::lower_bound(leaf, reading), reading);
  if (leaf.size() == 256) {
    readings[leaf[128].first].assign(leaf.begin() + 128, leaf.end());
    leaf.resize(128);
  }
}
#else
using Readings = std::map<uint64_t, double>;
#endif

constexpr uint64_t kReadings = 250000;
constexpr int kHarmonics = 28;

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

[[gnu::noinline]] static double refine_frequency(int harmonic) {
  double angle = harmonic;
  for (int round = 0; round < 500000; round++) {
    angle = harmonic + 0.9 * std::sin(angle);
  }
  return angle / 5000;
}

[[gnu::noinline]] static double amplitude(const Readings& readings, double frequency) {
  double factor = 2 * std::cos(frequency);
  double last = 0;
  double before = 0;
#ifdef FIXED
  for (const auto& [time, height] : readings | std::views::values | std::views::join) {
#else
  for (const auto& [time, height] : readings) {
#endif
    double next = height + factor * last - before;
    before = last;
    last = next;
  }
  return std::sqrt(last * last + before * before - factor * last * before);
}

int main() {
  uint64_t state = 7;
  Readings arrived;
  for (uint64_t i = 0; i < kReadings; i++) {
    uint64_t time = next_random(&state) * kReadings + i;
#ifdef FIXED
    insert(arrived, {time, static_cast<double>(next_random(&state) % 400) - 200});
#else
    arrived.insert(arrived.end(), {time, static_cast<double>(next_random(&state) % 400) - 200});
#endif
  }
  double total = 0;
  for (int harmonic = 1; harmonic <= kHarmonics; harmonic++) {
    total += amplitude(arrived, refine_frequency(harmonic));
  }
  std::printf("%.0f\n", total);
}
