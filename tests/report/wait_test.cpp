#include <random>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "memprof/base/text.h"
#include "report/wait_fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::uint64_t sum_over(const nlohmann::json& rows, const std::string& pointer) {
  std::uint64_t sum = 0;
  for (const nlohmann::json& row : rows) {
    sum += row.at(nlohmann::json::json_pointer(pointer)).get<std::uint64_t>();
  }
  return sum;
}

void expect_sums_agree(const nlohmann::json& wait) {
  EXPECT_EQ(sum_over(wait["rows"], "/cpu_ns"), wait["cpu_ns"]);
  EXPECT_EQ(sum_over(wait["rows"], "/wait_ns"), wait["wait_ns"]);
  for (const nlohmann::json& row : wait["rows"]) {
    EXPECT_EQ(sum_over(row["causes"], ""), row["wait_ns"]) << row;
  }
}

class Wait : public Waiting {
 protected:
  void add_four_functions() {
    miss(function("chase"), 30);
    fault(function("fill"), 10);
    hit(function("hash"), 40);
    compute(function("divide"), 20);
  }

  void expect_measured_wait() {
    add_four_functions();
    const nlohmann::json wait = json(named("-s sym"))["wait"];
    EXPECT_EQ(wait["basis"], "measured");
    EXPECT_THAT(members_of(wait["rows"], "sym,cpu_ns,wait_ns,samples"),
                ElementsAre("chase|30000000|30000000|3", "fill|10000000|10000000|0",
                            "hash|40000000|0|3", "divide|20000000|0|0"));
    EXPECT_EQ(wait["rows"][0]["causes"]["ram"], 30 * kTickNs);
    EXPECT_EQ(wait["rows"][1]["causes"]["page_fault"], 10 * kTickNs);
    // Two standard errors of 40 in 100 are 10, and the method may add some.
    EXPECT_THAT(wait["error_ns"].get<std::uint64_t>(),
                AllOf(testing::Ge(9 * kTickNs), testing::Le(15 * kTickNs)));
    expect_sums_agree(wait);
  }
};

TEST_F(Wait, TheProbeMeasuresIt) {
  start(Source::kProbe);
  expect_measured_wait();
}

TEST_F(Wait, TicksThatTheTimerTookForTheProbeAreNeverCalledMeasured) {
  start(Source::kProbe);
  miss(function("chase"), 600);
  hit(function("hash"), 400);
  const std::uint64_t elsewhere = function("elsewhere");
  timer_only(elsewhere, 40);
  nlohmann::json wait = json(named("-s sym"))["wait"];
  EXPECT_EQ(wait["basis"], "measured");
  EXPECT_EQ(wait["wait_ns"], 600 * kTickNs);

  timer_only(elsewhere, 60);
  wait = json(named("-s sym"))["wait"];
  EXPECT_EQ(wait["basis"], "upper_bound");
  EXPECT_THAT(members_of(wait["rows"], "sym,wait_ns"),
              ElementsAre("chase|600000000", "elsewhere|100000000", "hash|0"));
  EXPECT_EQ(json(named("-s sym --where sym=chase"))["wait"]["basis"], "measured");
}

TEST_F(Wait, HardwareWithTicksMeasuresIt) {
  start(Source::kHardware);
  expect_measured_wait();
  EXPECT_THAT(members_of(json("-s pid")["tables"], "event,samples"),
              ElementsAre("cpu/mem-loads,ldlat=30/P|6", "cpu/mem-stores/P|0", "clock-ticks|100"));
}

TEST_F(Wait, HardwareLatenciesBesideTicksStillCountByTheirPeriod) {
  start(Source::kHardware);
  compute(kText, 1);
  add({.tid = 1, .period = 1, .weight = 100, .data_src = kLoadFromRam});
  add({.tid = 2, .period = 6, .weight = 50, .data_src = kLoadFromRam});
  EXPECT_THAT(rows("-s tid", "tid,latency_share"), ElementsAre("2|0.75", "1|0.25"));
}

TEST_F(Wait, TheTimerBoundsItAndKeepsItsTablesToAccesses) {
  start(Source::kTimer);
  add_four_functions();
  const nlohmann::json report = json(named("-s sym"));
  EXPECT_EQ(report["wait"]["basis"], "upper_bound");
  EXPECT_THAT(members_of(report["wait"]["rows"], "sym,cpu_ns,wait_ns"),
              ElementsAre("hash|40000000|40000000", "chase|30000000|30000000",
                          "fill|10000000|10000000", "divide|20000000|0"));
  expect_sums_agree(report["wait"]);
  EXPECT_THAT(members_of(report["tables"][0]["rows"], "sym,samples,sample_share,weight"),
              ElementsAre("hash|40|0.5|0", "chase|30|0.375|0", "fill|10|0.125|0"));
  EXPECT_EQ(report["counts"]["not_memory"], 20);
  EXPECT_THAT(members_of(report["caveats"], "id"), ElementsAre("upper_bound"));
}

TEST_F(Wait, AFilterCountsEachOfTheTimersSamplesOnce) {
  start(Source::kTimer);
  add_four_functions();
  compute(function("sort"), 7);
  const nlohmann::json report = json(named("-s pid --symbols chase,divide"));
  EXPECT_EQ(report["wait"]["cpu_ns"], 50 * kTickNs);
  EXPECT_EQ(report["tables"][0]["samples"], 30);
  EXPECT_THAT(
      members_of(nlohmann::json::array({report["counts"]}), "sample_records,not_memory,filtered"),
      ElementsAre("107|27|50"));
}

TEST_F(Wait, WhatALimitHidesIsOneRow) {
  start(Source::kProbe);
  add_four_functions();
  for (const char* limit : {"--limit 1", "--percent-limit 30"}) {
    const nlohmann::json wait = json(named(std::string("-s sym ") + limit))["wait"];
    EXPECT_THAT(members_of(wait["rows"], "sym,cpu_ns,wait_ns"),
                ElementsAre("chase|30000000|30000000", "null|70000000|10000000"));
    EXPECT_EQ(wait["rows"][1]["remainder_of"], 3);
    expect_sums_agree(wait);
  }
}

TEST_F(Wait, CallersAreRankedByIt) {
  start(Source::kProbe, true);
  const std::uint64_t find = function("find");
  callers = {function("busy") + 8};
  hit(find, 50);
  miss(find + 16, 5);
  callers = {function("slow") + 8};
  miss(find + 16, 20);
  EXPECT_THAT(
      members_of(json(named("-s sym"))["wait"]["rows"][0]["callers"], "path,wait_ns,cpu_ns"),
      ElementsAre("slow|20000000|20000000", "busy|5000000|55000000"));
  EXPECT_THAT(text(named("-s sym")), ContainsRegex("find\n +20 ms +<- slow\n +5.0 ms +<- busy\n"));
  EXPECT_THAT(text(named("")), HasSubstr("top callers: <- slow\n"));
}

TEST_F(Wait, CsvHasItOnTheRowsOfTicks) {
  start(Source::kProbe);
  miss(function("chase"), 30);
  const std::string csv = run("report", named("-s sym --format csv")).out;
  EXPECT_THAT(
      split(csv, '\n'),
      ElementsAre(testing::EndsWith(",levels.unknown,thin,remainder_of,event_share,wait_ns"),
                  testing::EndsWith(",true,0,1.000000,"),
                  testing::EndsWith(",false,0,1.000000,30000000")));
}

TEST_F(Wait, TextIsOneTableWithTheRestByCpuTime) {
  start(Source::kProbe);
  add_four_functions();
  EXPECT_THAT(text(named("-s sym")),
              AllOf(ContainsRegex(" Wait +Of CPU +\\+- +Cause +CPU time +Samples +Function\n"
                                  "30 ms +30% +[0-9]+% +RAM +30 ms +3 +chase\n"
                                  "10 ms +10% +[0-9]+% +page faults +10 ms +0 +fill\n"
                                  " +0 +0% +[0-9]+% +40 ms +3 +hash\n"
                                  " +0 +0% +[0-9]+% +20 ms +0 +divide\n\n"),
                    Not(HasSubstr("Latency"))));
  EXPECT_THAT(text(named("-s sym --verbose")), AllOf(HasSubstr("Of CPU"), HasSubstr("p99")));
}

TEST_F(Wait, TextSumsStrayAccessesUnlessAskedForAll) {
  start(Source::kProbe);
  const std::uint64_t chase = function("chase");
  for (int round = 0; round < 200; ++round) {
    miss(chase, 1);
  }
  hit(function("stray"), 0);
  EXPECT_THAT(text(named("-s sym")), ContainsRegex("chase\n[^\n]* 3 +\\(1 more\\)"));
  EXPECT_THAT(text(named("-s sym --limit 0")), HasSubstr("stray"));
  EXPECT_THAT(text("-s mem"), HasSubstr("L1 or L2 hit"));
}

TEST_F(Wait, EachLevelHasARowAndSoDoFaultsAndTheTimeThatDidNotWait) {
  start(Source::kProbe);
  add_four_functions();
  EXPECT_THAT(text("-s mem"), AllOf(ContainsRegex("30 ms +3 +RAM hit\n[^\n]*10 ms +0 +page fault\n"
                                                  "[^\n]*40 ms +3 +L1 or L2 hit\n"
                                                  "[^\n]*20 ms +0 +\\(not waiting\\)\n\n"),
                                    Not(HasSubstr("N/A"))));
}

TEST_F(Wait, TheProbesTlbResultsSplitIt) {
  start(Source::kProbe);
  const auto load = [&](std::uint64_t ip, std::uint8_t dtlb, int ticks) {
    auto source =
        abi::DataSource::unpack(data_source_word(abi::kOpLoad, runahead::TimedLevel::kRam, false));
    source.dtlb = dtlb;
    add({.ip = ip, .addr = kData, .weight = 60'000, .data_src = source.pack()});
    add({.ip = ip, .period = kTickNs, .data_src = abi::DataSource{.op = abi::kOpLoad}.pack()},
        ticks, 1);
  };
  load(kText, abi::kTlbMiss | abi::kTlbL2, 3);
  load(kText + 64, abi::kTlbHit | abi::kTlbL1 | abi::kTlbL2, 2);
  EXPECT_THAT(members_of(json("-s tlb")["wait"]["rows"], "tlb,wait_ns"),
              ElementsAre("L2 miss|3000000", "L1 or L2 hit|2000000"));
}

TEST_F(Wait, AKeyThatNoTickCanHaveGivesTheLatencyTable) {
  start(Source::kProbe);
  add_four_functions();
  EXPECT_THAT(text("-s local_weight"), AllOf(HasSubstr("cannot be split by local_weight"),
                                             HasSubstr("Latency%"), HasSubstr("60000\n")));
}

TEST_F(Wait, EveryKeyAddsUpAlikeForAnyNumberOfWorkers) {
  start(Source::kHardware);
  std::mt19937_64 random(1);
  for (int index = 0; index < 40; ++index) {
    const std::uint64_t ip = function(fmt::format("f{}", index));
    miss(ip, static_cast<int>(random() % 200), kData + random() % (1 << 20));
    hit(ip + 16, static_cast<int>(random() % 200));
    compute(ip + 32, static_cast<int>(random() % 200));
  }
  const nlohmann::json whole = json("-s pid")["wait"];
  for (const std::string keys : {"mem", "sym,op", "dcacheline", "insn,time --limit 7"}) {
    const nlohmann::json report = json(named("-j 1 -s " + keys));
    expect_sums_agree(report["wait"]);
    EXPECT_EQ(report["wait"]["wait_ns"], whole["wait_ns"]);
    EXPECT_EQ(json(named("-j 4 -s " + keys)), report);
  }
  EXPECT_EQ(text(named("-j 4 --verbose")), text(named("-j 1 --verbose")));
}

TEST(ReleasedRecording, OfTheProbeHasAWait) {
  const std::string path = source_dir() / "tests/perfdata/recordings/v1_probe.data";
  const nlohmann::json report =
      nlohmann::json::parse(run_here({"report", "-i", path, "--format=json"}).out);
  EXPECT_EQ(report["wait"]["basis"], "measured");
  EXPECT_EQ(report["wait"]["cpu_ns"], 4'000'000);
  expect_sums_agree(report["wait"]);
  EXPECT_THAT(members_of(report["tables"], "event,samples"),
              ElementsAre("probe-accesses|8", "probe-ticks|1"));
  EXPECT_THAT(run_here({"report", "-i", path}).out, HasSubstr("too short to tell"));
}

}  // namespace
}  // namespace memprof::test
