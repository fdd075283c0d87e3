#include <random>

#include <gtest/gtest.h>

#include "memprof/views/diff/change.h"

namespace memprof::diff {
namespace {

Estimate equal_draws(int count, std::uint64_t value) {
  Estimate estimate;
  for (int draw = 0; draw < count; ++draw) {
    estimate.add_draw(value);
  }
  return estimate;
}

TEST(Noise, IsThreeStandardErrorsOfBothSides) {
  const Change change = Change::between(equal_draws(36, 10), equal_draws(64, 10), {.drift = 0});
  EXPECT_DOUBLE_EQ(change.growth, 280);
  EXPECT_DOUBLE_EQ(change.noise, 300);
  EXPECT_EQ(change.verdict(), Verdict::kNoise);
}

TEST(Noise, CoversOneHugeSample) {
  EXPECT_EQ(Change::between({}, equal_draws(1, 1ULL << 60), {}).verdict(), Verdict::kNoise);
  EXPECT_EQ(Change::between({}, equal_draws(10, 1), {}).verdict(), Verdict::kWorse);
  EXPECT_EQ(Change::between(equal_draws(10, 1), {}, {}).verdict(), Verdict::kBetter);
}

TEST(Noise, NeverFallsBelowTheDrift) {
  const Estimate before = equal_draws(100'000, 1);
  const Estimate after = equal_draws(104'000, 1);
  EXPECT_EQ(Change::between(before, after, {.drift = 0}).verdict(), Verdict::kWorse);
  EXPECT_EQ(Change::between(before, after, {.drift = 0.05}).verdict(), Verdict::kNoise);
}

TEST(Noise, TakesLostSamplesForNoImprovement) {
  const Estimate more = equal_draws(10'000, 1);
  const Estimate fewer = equal_draws(5'000, 1);
  EXPECT_EQ(Change::between(more, fewer, {.lost_after = 1}).verdict(), Verdict::kNoise);
  EXPECT_EQ(Change::between(fewer, more, {.lost_before = 1}).verdict(), Verdict::kNoise);
  EXPECT_EQ(Change::between(more, fewer, {.lost_before = 1}).verdict(), Verdict::kBetter);
}

TEST(Noise, RarelyMistakesChanceForChangeWhenLatenciesHaveALongTail) {
  std::mt19937_64 random(8);
  std::lognormal_distribution<double> latency(4, 1.5);
  const auto run = [&](int mean_samples) {
    Estimate estimate;
    for (int left = std::poisson_distribution<int>(mean_samples)(random); left > 0; --left) {
      estimate.add_draw(1 + static_cast<std::uint64_t>(latency(random)));
    }
    return estimate;
  };
  int mistakes = 0;
  int doublings_seen = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const int samples = 1 + trial;
    mistakes +=
        Change::between(run(samples), run(samples), {.drift = 0}).verdict() != Verdict::kNoise;
  }
  for (int trial = 0; trial < 20; ++trial) {
    doublings_seen += Change::between(run(2000), run(4000), {}).verdict() == Verdict::kWorse;
  }
  EXPECT_LE(mistakes, 3);
  EXPECT_EQ(doublings_seen, 20);
}

}  // namespace
}  // namespace memprof::diff
