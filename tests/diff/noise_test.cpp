#include <random>

#include <gtest/gtest.h>

#include "cost.h"

namespace memprof::diff {
namespace {

void add_draw(SampledSum& estimate, std::uint64_t value) {
  estimate.add({value, query::Wide{value} * value});
}

SampledSum equal_draws(int count, std::uint64_t value) {
  SampledSum estimate;
  for (int draw = 0; draw < count; ++draw) {
    add_draw(estimate, value);
  }
  return estimate;
}

TEST(Noise, IsThreeStandardErrorsOfBothSides) {
  const Difference change =
      Difference::between(equal_draws(36, 10), equal_draws(64, 10), {.drift = 0});
  EXPECT_DOUBLE_EQ(change.growth, 280);
  EXPECT_DOUBLE_EQ(change.noise, 300);
  EXPECT_EQ(change.verdict(), Trend::kNoise);
}

TEST(Noise, ShrinksForARowThatIsMostOfAnExactTotal) {
  const SampledSum row = equal_draws(50, 12);
  EXPECT_DOUBLE_EQ(Difference::between(row, row, {.drift = 0}).noise, 360);
  EXPECT_DOUBLE_EQ(
      Difference::between(row, row, {.drift = 0, .exact_before = 800, .exact_after = 800}).noise,
      180);
}

TEST(Noise, CoversOneHugeSample) {
  EXPECT_EQ(Difference::between({}, equal_draws(1, 1ULL << 60), {}).verdict(), Trend::kNoise);
  EXPECT_EQ(Difference::between({}, equal_draws(10, 1), {}).verdict(), Trend::kWorse);
  EXPECT_EQ(Difference::between(equal_draws(10, 1), {}, {}).verdict(), Trend::kBetter);
}

TEST(Noise, NeverFallsBelowTheDrift) {
  const SampledSum before = equal_draws(100'000, 1);
  const SampledSum after = equal_draws(104'000, 1);
  EXPECT_EQ(Difference::between(before, after, {.drift = 0}).verdict(), Trend::kWorse);
  EXPECT_EQ(Difference::between(before, after, {.drift = 0.05}).verdict(), Trend::kNoise);
}

TEST(Noise, TakesLostSamplesForNoImprovement) {
  const SampledSum more = equal_draws(10'000, 1);
  const SampledSum fewer = equal_draws(5'000, 1);
  EXPECT_EQ(Difference::between(more, fewer, {.lost_after = 1}).verdict(), Trend::kNoise);
  EXPECT_EQ(Difference::between(fewer, more, {.lost_before = 1}).verdict(), Trend::kNoise);
  EXPECT_EQ(Difference::between(more, fewer, {.lost_before = 1}).verdict(), Trend::kBetter);
}

TEST(Noise, RarelyMistakesChanceForChangeWhenLatenciesHaveALongTail) {
  std::mt19937_64 random(8);
  std::lognormal_distribution<double> latency(4, 1.5);
  const auto run = [&](int mean_samples) {
    SampledSum estimate;
    for (int left = std::poisson_distribution<int>(mean_samples)(random); left > 0; --left) {
      add_draw(estimate, 1 + static_cast<std::uint64_t>(latency(random)));
    }
    return estimate;
  };
  int mistakes = 0;
  int doublings_seen = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const int samples = 1 + trial;
    mistakes +=
        Difference::between(run(samples), run(samples), {.drift = 0}).verdict() != Trend::kNoise;
  }
  for (int trial = 0; trial < 20; ++trial) {
    doublings_seen += Difference::between(run(2000), run(4000), {}).verdict() == Trend::kWorse;
  }
  EXPECT_LE(mistakes, 3);
  EXPECT_EQ(doublings_seen, 20);
}

}  // namespace
}  // namespace memprof::diff
