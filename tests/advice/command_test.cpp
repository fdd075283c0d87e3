#include <nlohmann/json.hpp>

#include "report/wait_fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Advise : public Waiting {
 protected:
  nlohmann::json advice() {
    return nlohmann::json::parse(run("advise", named("--format json")).out);
  }
  std::string screen() { return run("advise", named("")).out; }
};

TEST_F(Advise, SaysWhenMemoryIsNotTheProblem) {
  start(Source::kProbe);
  miss(function("rare"), 10);
  compute(function("divide"), 990);
  EXPECT_THAT(screen(), HasSubstr("memory is not the problem"));
  EXPECT_THAT(screen(), HasSubstr("There is nothing to advise."));
  EXPECT_EQ(advice()["memory_bound"], false);
  EXPECT_EQ(advice()["cpu_ns"], 1000 * kTickNs);
  EXPECT_EQ(advice()["findings"], nlohmann::json::array());
}

TEST_F(Advise, APartOfTheRunDoesNotRuleMemoryOut) {
  start(Source::kProbe);
  compute(function("divide"), 1000);
  builder.counts.command = {.cpu_ns = 5000 * kTickNs, .ticked_ns = 1000 * kTickNs};
  EXPECT_TRUE(advice()["memory_bound"].is_null());
  builder.counts.command = {
      .cpu_ns = 1000 * kTickNs, .ticked_ns = 1000 * kTickNs, .system_ns = 600 * kTickNs};
  EXPECT_TRUE(advice()["memory_bound"].is_null());
}

TEST_F(Advise, SaysWhyAShortRunThatWaitsGetsNoFinding) {
  start(Source::kProbe);
  miss(function("walk"), 20);
  compute(function("divide"), 5);
  EXPECT_THAT(screen(), HasSubstr("too short to choose an edit. Record a longer run."));
  EXPECT_EQ(advice()["memory_bound"], true);
}

TEST_F(Advise, AsksForALongerRun) {
  start(Source::kProbe);
  miss(function("walk"), 1);
  compute(function("divide"), 5);
  EXPECT_THAT(screen(), HasSubstr("too short to tell"));
  EXPECT_TRUE(advice()["memory_bound"].is_null());
}

TEST_F(Advise, AFileWithNoTicksSaysWhatToRecord) {
  add({.ip = 0x1000, .addr = kData, .weight = 300, .data_src = kLoadFromRam}, 100);
  EXPECT_THAT(screen(), AllOf(HasSubstr("'memprof record'"), Not(HasSubstr("longer run"))));
  EXPECT_TRUE(advice()["memory_bound"].is_null());
  EXPECT_TRUE(advice()["cpu_ns"].is_null());
  EXPECT_EQ(advice()["caveats"].at(0).at("id"), "no_clock_samples");
}

}  // namespace
}  // namespace memprof::test
