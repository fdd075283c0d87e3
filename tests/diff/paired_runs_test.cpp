#include "series/paired_runs.h"

#include <cmath>
#include <functional>
#include <random>

#include <gmock/gmock.h>

#include "series/stopping.h"

namespace memprof::diff {
namespace {

using Amounts = std::vector<std::uint64_t>;

TEST(StudentQuantile, AgreesWithThePublishedTables) {
  EXPECT_NEAR(student_quantile(0.025, 1), 12.706, 0.001);
  EXPECT_NEAR(student_quantile(0.025, 2), 4.303, 0.001);
  EXPECT_NEAR(student_quantile(0.025, 5), 2.571, 0.001);
  EXPECT_NEAR(student_quantile(0.001, 10), 4.144, 0.001);
  EXPECT_NEAR(student_quantile(0.005, 29), 2.756, 0.001);
}

TEST(PairedRuns, GivesThePairedIntervalWhenNothingIsTrimmed) {
  const Amounts before{1010, 1000, 990};
  const Amounts after{990, 1000, 1010};
  EXPECT_NEAR(PairedRuns(before, after, 0.025).noise(before, after), 4.303 * 20 / std::sqrt(3),
              0.01);
}

TEST(PairedRuns, LeavesOutTheExtremeRatiosButCountsThemInTheNoise) {
  const PairedRuns runs(Amounts{1000, 990, 1000, 1010, 1700}, Amounts{1700, 1010, 1000, 990, 1000},
                        0.025);
  EXPECT_THAT(runs.kept(), testing::ElementsAre(3, 2, 1));
  // The growths count as -20, -20, 0, 20 and 20.
  EXPECT_NEAR(runs.noise(Amounts{1010, 1000, 990}, Amounts{990, 1000, 1010}),
              4.303 * std::sqrt(1600.0 / 6), 0.01);
  EXPECT_EQ(runs.noise({}, Amounts{7, 7, 7}), 0);
}

TEST(PairedRuns, AnotherTailScalesTheNoiseByItsQuantile) {
  const std::vector<std::uint64_t> before{100, 110, 90, 105};
  const std::vector<std::uint64_t> after{50, 65, 41, 50};
  const PairedRuns strict(before, after, kTailOfManyLooks);
  EXPECT_NEAR(strict.with_tail(kTailOfOneLook).noise(before, after) / strict.noise(before, after),
              3.182 / 9.219, 0.001);
}

TEST(Stopping, GoesOnWhileTheLimitOrATenthCouldHideInTheNoise) {
  EXPECT_TRUE(is_settled({0.01, 0.08}, {}));
  EXPECT_FALSE(is_settled({-0.03, 0.08}, {}));
  EXPECT_FALSE(is_settled({-0.5, 0.3}, {})) << "it is better, but by how much?";
  EXPECT_TRUE(is_settled({-0.5, 0.15}, {}));
  EXPECT_TRUE(is_settled({0.01, 0.08}, 0.05));
  EXPECT_FALSE(is_settled({0.01, 0.08}, 0));
  EXPECT_FALSE(is_settled({0.22, 0.1}, 0.2));
  EXPECT_TRUE(is_settled({0.3, 0.1}, 0.2));
  EXPECT_FALSE(exceeds({0.04, 0.01}, 0.05));
  EXPECT_TRUE(exceeds({0.04, 0.01}, 0));
  EXPECT_FALSE(exceeds({0.09, 0.1}, 0));
}

// How long the same work takes in each run in turn.
using Machine = std::function<double(std::mt19937_64& random)>;

// The library's distributions differ between implementations.
double uniform(std::mt19937_64& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

double scatter(std::mt19937_64& random, double deviation) {
  double normal = -6;
  for (int draw = 0; draw < 12; ++draw) {
    normal += uniform(random);
  }
  return std::exp(deviation * normal);
}

Machine steady(double deviation) {
  return [=](std::mt19937_64& random) { return scatter(random, deviation); };
}

// A neighbour comes and goes on the core's other thread.
Machine shared_core() {
  return [is_shared = false](std::mt19937_64& random) mutable {
    is_shared ^= uniform(random) < 0.25;
    return (is_shared ? 1.7 : 1) * scatter(random, 0.03);
  };
}

Machine warming_up() {
  return [slowness = 1.0](std::mt19937_64& random) mutable {
    slowness *= 1.02;
    return slowness * scatter(random, 0.02);
  };
}

struct Trials {
  double failed = 0;  // a share of them
  double mean_pairs = 0;
};

Trials simulate(const Machine& model, double slowdown, double limit) {
  constexpr int kTrials = 1000;
  std::mt19937_64 random(5);
  Trials trials;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Machine machine = model;
    std::array<Amounts, 2> totals;
    Difference change;
    for (unsigned pairs = 1; pairs <= Series::kMostPairs; ++pairs) {
      for (const unsigned side : {1 - pairs % 2, pairs % 2}) {
        totals.at(side).push_back(
            static_cast<std::uint64_t>(1e9 * machine(random) * (1 + side * slowdown)));
      }
      if (!is_time_to_look(pairs)) {
        continue;
      }
      const PairedRuns runs(totals[0], totals[1], tail_of_look(pairs));
      std::array<SampledSum, 2> means;
      for (const std::size_t pair : runs.kept()) {
        for (const std::size_t side : {0U, 1U}) {
          means.at(side).sum += totals.at(side)[pair] / runs.kept().size();
          means.at(side).by_run.push_back(totals.at(side)[pair]);
        }
      }
      change = Difference::between(means[0], means[1], {.runs = &runs});
      change.growth /= static_cast<double>(means[0].sum);
      change.noise /= static_cast<double>(means[0].sum);
      if (is_settled(change, limit)) {
        break;
      }
    }
    trials.failed += exceeds(change, limit) ? 1.0 / kTrials : 0;
    trials.mean_pairs += static_cast<double>(totals[0].size()) / kTrials;
  }
  return trials;
}

TEST(Stopping, SeldomFailsEqualProgramsAndSeldomPassesATenthMore) {
  const std::vector<std::pair<std::string, Machine>> machines{{"quiet", steady(0.01)},
                                                              {"noisy", steady(0.05)},
                                                              {"very noisy", steady(0.1)},
                                                              {"shared core", shared_core()},
                                                              {"warming up", warming_up()}};
  for (const auto& [name, machine] : machines) {
    for (const double limit : {0.05, 0.0}) {
      const Trials equal = simulate(machine, 0, limit);
      const Trials slower = simulate(machine, 0.1, limit);
      EXPECT_LT(equal.failed, 0.03) << name << " at " << limit;
      EXPECT_GT(slower.failed, 0.95) << name << " at " << limit;
    }
  }
}

TEST(Stopping, SeesATenthMoreOnAMachineSoNoisyThatTheRunsEnd) {
  const Trials equal = simulate(steady(0.15), 0, 0.05);
  EXPECT_GT(equal.mean_pairs, 60);
  EXPECT_LT(equal.failed, 0.05);
  EXPECT_GT(simulate(steady(0.15), 0.1, 0.05).failed, 0.9);
}

TEST(Stopping, TakesOnlyTheRunsThatTheNoiseCallsFor) {
  EXPECT_LT(simulate(steady(0.01), 0, 0.05).mean_pairs, 5);
  EXPECT_LT(simulate(steady(0.05), 1, 0.05).mean_pairs, 8);
  EXPECT_GT(simulate(steady(0.1), 0, 0.05).mean_pairs, 20);
}

}  // namespace
}  // namespace memprof::diff
