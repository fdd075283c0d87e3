// What a line costs, and that ticks change nothing else.

#include <array>
#include <utility>

#include <nlohmann/json.hpp>

#include "c2c/scenario.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::uint64_t kHot = Scenario::kLine;
constexpr std::uint64_t kBusy = Scenario::kLine + 64;
constexpr std::uint64_t kHotLoad = 0x2000;  // instructions
constexpr std::uint64_t kBusyLoad = 0x3000;
constexpr std::uint64_t kStoreCode = 0x4000;

// The busy line has more samples and latency. The hot one has more ticks, of which half lack an
// address, and some are of a third thread.
void contend_for_two_lines(Scenario& scenario, bool with_ticks) {
  if (with_ticks) {
    scenario.add_ticks_event();
  }
  for (int round = 0; round < 60; ++round) {
    scenario.add({101, kHot, Op::kStore, kStoreCode});
    scenario.add({102, kHot + 8, Op::kSnoopedLoad, kHotLoad});
    for (int again = 0; again < 2; ++again) {
      scenario.add({101, kBusy, Op::kStore, kStoreCode});
      scenario.add({102, kBusy + 8, Op::kSnoopedLoad, kBusyLoad});
    }
    if (with_ticks) {
      scenario.tick({.tid = 102, .address = kHot + 8, .ip = kHotLoad});
      scenario.tick({.tid = 103, .ip = kHotLoad});
      scenario.tick({.tid = 102, .address = kBusy + 8, .ip = kBusyLoad});
      scenario.tick({.tid = 101}, abi::kOpNone);
    }
  }
}

void use_clock(Scenario& scenario, const std::string& backend, std::size_t events) {
  scenario.builder.settings.backend = backend;
  scenario.builder.events.resize(events);
  for (perfdata::Event& event : scenario.builder.events) {
    event.attr.type = abi::kTypeSoftware;
    event.attr.config = abi::kSoftwareTaskClock;
  }
}

// Unless they are `resolved`, the ticks are as in JIT code: at the instruction after the access, of
// which they know nothing. Either thread may then borrow either address, as if they shared both.
void probe_two_counters(Scenario& scenario, std::uint64_t source, bool resolved) {
  use_clock(scenario, "probe", 2);
  for (std::uint32_t round = 0; round < 40; ++round) {
    const std::uint32_t tid = 101 + round % 2;
    const std::uint64_t address = kHot + 8 * (round % 2);
    scenario.builder.sample({.ip = kHotLoad,
                             .pid = 100,
                             .tid = tid,
                             .time = scenario.now += 1'000'000,
                             .addr = address,
                             .cpu = tid % 64,
                             .weight = 4'000'000,
                             .data_src = source | abi::kOpStore});
    if (resolved) {
      scenario.tick({.tid = tid, .address = address, .ip = kHotLoad});
    } else {
      scenario.tick({.tid = tid, .ip = kHotLoad + 4}, 0);
    }
  }
}

// Without what only ticks can give, and in the order of the addresses.
nlohmann::json judgement_of(nlohmann::json document) {
  document.erase("cpu_ns");
  document.erase("wait_basis");
  for (nlohmann::json& line : document["lines"]) {
    line.erase("wait_ns");
    for (nlohmann::json& offset : line["offsets"]) {
      offset.erase("wait_ns");
    }
  }
  std::sort(document["lines"].begin(), document["lines"].end(),
            [](const auto& left, const auto& right) { return left["address"] < right["address"]; });
  return document;
}

TEST(LineWait, RanksLinesAndIsThatOfAReport) {
  Scenario scenario;
  contend_for_two_lines(scenario, true);
  // Long after the contention.
  scenario.now += 1'000'000'000;
  for (int count = 0; count < 5; ++count) {
    ++scenario.now;
    scenario.tick({.tid = 102, .address = kHot + 8, .ip = kHotLoad});
  }
  const nlohmann::json lines = scenario.json()["lines"];
  ASSERT_THAT(members_of(lines, "address"), ElementsAre("0x70000000", "0x70000040"));
  EXPECT_GT(lines[0]["wait_ns"], 110'000'000);
  EXPECT_EQ(lines[0]["offsets"][1]["wait_ns"], lines[0]["wait_ns"]);
  EXPECT_EQ(scenario.json()["cpu_ns"], 245'000'000);
  EXPECT_THAT(scenario.run().out, testing::ContainsRegex("#1 .* ms of wait, [45].*% of CPU time"));

  const Outcome report =
      run_here({"report", "-i", scenario.write(), "--sort=dcacheline", "--format=json"});
  EXPECT_THAT(
      members_of(nlohmann::json::parse(report.out).at("wait").at("rows"), "dcacheline,wait_ns"),
      testing::IsSupersetOf(members_of(lines, "address,wait_ns")));
}

TEST(LineWait, IsNullWithoutTicksAndLatencyTimesPeriodRanks) {
  Scenario scenario;
  contend_for_two_lines(scenario, false);
  EXPECT_THAT(scenario.lines("address,wait_ns"), ElementsAre("0x70000040|null", "0x70000000|null"));
  scenario.builder.sample({.pid = 100,
                           .tid = 102,
                           .time = scenario.now,
                           .addr = kHot + 8,
                           .period = 1'000'000,
                           .weight = 200,
                           .data_src = kLoadFromL3});
  EXPECT_THAT(scenario.lines("address"), ElementsAre("0x70000000", "0x70000040"));
}

TEST(LineWait, HardwareIsJudgedTheSameWithTicksAsWithout) {
  for (const Hardware hardware : {Hardware::kPebs, Hardware::kIbs, Hardware::kSpe}) {
    Scenario plain(hardware);
    Scenario ticked(hardware);
    contend_for_two_lines(plain, false);
    contend_for_two_lines(ticked, true);
    EXPECT_THAT(ticked.verdicts(), ElementsAre("false", "false"));
    for (const std::string filter : {"", "-t load", "--tid 101,102"}) {
      EXPECT_EQ(judgement_of(ticked.json(filter)), judgement_of(plain.json(filter))) << filter;
      EXPECT_EQ(ticked.json(filter + " --stats"), plain.json(filter + " --stats")) << filter;
    }
  }
}

TEST(LineWait, CountsAProbesTicksThatHaveNoAddressButNotAsEvidence) {
  Scenario scenario;
  probe_two_counters(scenario, kLoadFromRam, false);
  const nlohmann::json document = scenario.json();
  EXPECT_THAT(members_of(document["lines"], "verdict,samples,period,share,wait_ns"),
              ElementsAre("false|40|40000000|1.0|40000000"));
  EXPECT_THAT(scenario.offsets("offset,writers"), ElementsAre("0|[101]", "8|[102]"));
  EXPECT_EQ(document["counts"]["with_address"], 40);
  EXPECT_EQ(scenario.json("--stats")["trace"]["local_dram"], 40);
}

TEST(LineWait, IsTheSameWhetherOrNotTicksHaveTheirOwnAddress) {
  for (const bool resolved : {true, false}) {
    Scenario scenario;
    probe_two_counters(scenario, kLoadFromRam, resolved);
    EXPECT_THAT(scenario.lines("period,wait_ns"), ElementsAre("40000000|40000000")) << resolved;
  }
}

TEST(LineWait, DiffDoesNotTakeOtherThresholdsForContention) {
  Scenario before;
  Scenario after;
  probe_two_counters(before, kLoadFromL2, false);
  probe_two_counters(after, kLoadFromRam, false);
  const Outcome outcome =
      run_here({"diff", before.write(), after.write(), "--format=json", "--fail-row-above=0"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(members_of(nlohmann::json::parse(outcome.out)["lines"], "before,after,change"),
              ElementsAre("0|40000000|noise"));
}

TEST(LineWait, TheGateAllowsForDriftOnlyInContentionThatWasThereBefore) {
  // Milliseconds on a contended line, and elsewhere.
  using Times = std::pair<std::uint32_t, std::uint32_t>;
  const auto status = [](Times old_times, Times new_times) {
    std::array<Scenario, 2> sides;
    for (Scenario& side : sides) {
      const auto [contended, other] = &side == sides.data() ? old_times : new_times;
      use_clock(side, "timer", 1);
      for (std::uint32_t round = 0; round < contended; ++round) {
        side.now += 1'000'000;
        side.tick({.tid = 101 + round % 2, .address = kHot + 8 * (round % 2)}, abi::kOpStore);
      }
      for (std::uint32_t round = 0; round < other; ++round) {
        side.tick({.tid = 105}, abi::kOpNone);
      }
    }
    return run_here({"diff", sides[0].write(), sides[1].write(), "--fail-above=5"}).status;
  };
  EXPECT_EQ(status({700, 300}, {1200, 300}), 0);
  EXPECT_EQ(status({700, 300}, {700, 800}), 3);
  EXPECT_EQ(status({700, 300}, {2100, 300}), 3);
  EXPECT_EQ(status({0, 1000}, {500, 1000}), 3);
}

TEST(LineWait, OfATimerIsABoundAndAShareOfAllItsTime) {
  Scenario scenario;
  use_clock(scenario, "timer", 1);
  for (std::uint32_t round = 0; round < 40; ++round) {
    const std::uint32_t side = round % 2;
    scenario.now += 1'000'000;
    scenario.tick({.tid = 101 + side, .address = kHot + 8 * side}, abi::kOpStore);
    scenario.tick({.tid = 105}, abi::kOpNone);
  }
  EXPECT_THAT(scenario.run().out, HasSubstr("at most 40 ms of wait, 50.0% of CPU time"));
  const nlohmann::json document = scenario.json();
  EXPECT_EQ(document["wait_basis"], "upper_bound");
  EXPECT_EQ(document["counts"]["samples"], 40);
  EXPECT_EQ(document["lines"][0]["share"], 1.0);
}

}  // namespace
}  // namespace memprof::test
