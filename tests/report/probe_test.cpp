#include <sstream>

#include <nlohmann/json.hpp>

#include "memprof/runahead/levels.h"
#include "report_fixture.h"

namespace memprof::test {
namespace {

using runahead::TimedLevel;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class ProbeReport : public Reporting {
 protected:
  static constexpr std::size_t kTicks = 1;

  ProbeReport() {
    builder.settings = {.backend = "probe",
                        .level_times = {{20, 20, 120, 150, 2000, 8, 70, 300, 2500}}};
    builder.events = {memory_event("probe-accesses", 1, 1), memory_event("probe-ticks", 1, 2)};
    for (perfdata::Event& event : builder.events) {
      event.attr.type = abi::kTypeSoftware;
      event.attr.sample_type |= abi::kSamplePeriod;
    }
  }

  void loads(TimedLevel level, std::uint64_t latency, int copies, std::uint64_t time = 1,
             std::uint32_t tid = kPid) {
    add({.pid = kPid,
         .tid = tid,
         .time = time,
         .addr = 0x1000,
         .weight = latency,
         .data_src = data_source_word(abi::kOpLoad, level, false)},
        copies);
  }
  void tick(std::uint32_t tid, std::uint64_t cpu_ns, int copies = 1) {
    add({.pid = kPid, .tid = tid, .period = cpu_ns, .data_src = abi::DataSource().pack()}, copies,
        kTicks);
  }
};

TEST_F(ProbeReport, NamesEachLevelAndInventsNoLatency) {
  loads(TimedLevel::kRam, 400, 1);
  loads(TimedLevel::kOtherCoreOrRam, 300, 1);
  loads(TimedLevel::kL3OrRam, 140, 1);
  loads(TimedLevel::kL1OrL2, 5, 2);
  loads(TimedLevel::kStreaming, 0, 9);
  add({.addr = 0x1000, .data_src = data_source_word(abi::kOpStore, TimedLevel::kNone, false)}, 4);
  tick(kPid, 4'000'000);
  EXPECT_EQ(json("-s mem")["weight_unit"], "ticks");
  EXPECT_THAT(rows("-s mem", "mem,samples,weight,mean_latency"),
              ElementsAre("RAM hit|1|400|400.0", "Other core or RAM|1|300|300.0",
                          "L3 or Local RAM hit|1|140|140.0", "L1 or L2 hit|2|10|5.0",
                          "Streaming (no level)|9|0|null", "null|4|0|null"));
  const nlohmann::json levels = json("-s pid")["tables"][0]["rows"][0]["levels"];
  EXPECT_THAT(members_of(nlohmann::json::array({levels}),
                         "l1_or_l2,l3_or_ram,ram,other_core_or_ram,streaming,unknown,other,remote"),
              ElementsAre("2|1|1|1|9|4|0|0"));
  EXPECT_THAT(text("-s pid --verbose"),
              testing::ContainsRegex("L1/2 +L3/RAM +RAM +Core/RAM +Stream +N/A"));
}

TEST_F(ProbeReport, SaysHowLevelsWereFoundAndWhatWasCutShort) {
  loads(TimedLevel::kRam, 400, 1);
  perfdata::encode_burst_counts(builder.records, {{{"complete", 1}}});
  perfdata::encode_burst_counts(
      builder.records, {{{"complete", 150}, {"system_call", 40}, {"from_the_future", 10}}, 20});
  EXPECT_THAT(text("--verbose"),
              AllOf(HasSubstr("timed loads, in clock ticks (2.5 per ns)"),
                    HasSubstr("L1 or L2 to 20, L3 to 120, L3 or RAM to 150, then RAM"),
                    HasSubstr("25% of 200 bursts were cut short (20% at a system call, "
                              "5% for another reason), and 10% timed no load"),
                    Not(HasSubstr("cycle"))));
  const nlohmann::json document = json("");
  EXPECT_EQ(document["bursts"]["cut_short"], 50);
  EXPECT_EQ(document["burst_endings"]["system_call"], 40);
  EXPECT_EQ(document["thresholds"]["l3"], 120);
}

TEST_F(ProbeReport, RareEndingsAreCountedButNotExplained) {
  perfdata::encode_burst_counts(builder.records, {{{"complete", 999}, {"system_call", 1}}, 1});
  EXPECT_THAT(text("--verbose"), HasSubstr("<1% of 1,000 bursts were cut short.\n"));
}

TEST_F(ProbeReport, WarnsWhenManyBurstsMetColdCaches) {
  perfdata::encode_burst_counts(builder.records, {{{"complete", 300}}, 200, 10});
  EXPECT_THAT(text(""), Not(HasSubstr("uncertain")));
  perfdata::encode_burst_counts(builder.records, {{{"complete", 300}}, 200, 25});
  EXPECT_THAT(text(""), HasSubstr("just after another task had the CPU"));
}

TEST_F(ProbeReport, ARowIsThinByItsBursts) {
  for (std::uint32_t burst = 1; burst <= 30; ++burst) {
    loads(TimedLevel::kRam, 400, 1, burst);
    loads(TimedLevel::kL3, 70, 1, 1, burst);
    loads(TimedLevel::kL1OrL2, 1, 24, std::min(burst, 29U));
    loads(TimedLevel::kStreaming, 0, 1, burst);
    loads(TimedLevel::kNone, 0, 24, std::min(burst, 29U));
  }
  EXPECT_THAT(rows("-s mem", "mem,thin"),
              ElementsAre("RAM hit|false", "L3 hit|false", "L1 or L2 hit|true", "null|true",
                          "Streaming (no level)|false"));
  EXPECT_THAT(text("-s mem --verbose"), HasSubstr("fewer than 30 bursts"));
}

TEST_F(ProbeReport, ARowsLatencyRestsOnlyOnTheBurstsThatTimedIt) {
  for (std::uint32_t burst = 1; burst <= 100; ++burst) {
    loads(TimedLevel::kStreaming, 0, 1, burst);
  }
  loads(TimedLevel::kRam, 400, 100);
  EXPECT_THAT(rows("-s pid", "samples,thin"), ElementsAre("200|true"));
}

TEST_F(ProbeReport, BurstsAreCountedAlikeByAnyNumberOfWorkers) {
  // Long enough to span blocks, so that a burst is shared between workers.
  for (std::uint32_t burst = 1; burst <= 29; ++burst) {
    loads(TimedLevel::kRam, 400, 2000, burst);
  }
  EXPECT_THAT(rows("-s mem -j 4", "samples,thin"), ElementsAre("58000|true"));
  loads(TimedLevel::kRam, 400, 1, 30);
  EXPECT_THAT(rows("-s mem -j 4", "thin"), ElementsAre("false"));
}

TEST_F(ProbeReport, TicksRankByCpuTimeInATableOfTheirOwn) {
  loads(TimedLevel::kRam, 400, 3);
  tick(1, 1'000'000, 5);
  tick(2, 15'000'000);
  const nlohmann::json tables = json("-s tid")["tables"];
  EXPECT_THAT(members_of(tables, "event,samples,weight"),
              ElementsAre("probe-accesses|3|1200", "probe-ticks|6|0"));
  EXPECT_THAT(members_of(tables[1]["rows"],
                         "tid,cpu_share,cpu_ns,samples,weight,latency_share,mean_latency"),
              ElementsAre("2|0.75|15000000|1|0|null|null", "1|0.25|5000000|5|0|null|null"));
  EXPECT_THAT(members_of(json("-s local_weight")["tables"][1]["rows"], "local_weight"),
              ElementsAre("null"));
  EXPECT_THAT(run("report", "-s tid --format csv").out, Not(HasSubstr("\n\n")));
}

TEST_F(ProbeReport, NamesEachProcessThatWentUnsampled) {
  for (const perfdata::UnsampledProcess& process :
       std::vector<perfdata::UnsampledProcess>{{7, 1, "static", "/bin/tool"},
                                               {8, 2, "static", "/bin/tool"},
                                               {9, 4, "setuid", ""},
                                               {9, 3, "setuid", "/bin/failed"},
                                               {10, 5, "sanitizer", "./a\x1b[2J"}}) {
    perfdata::encode_unsampled_process(builder.records, process);
  }
  EXPECT_THAT(text(""),
              HasSubstr("/bin/tool (pids 7, 8) is statically linked; and 1 other program."));
  EXPECT_THAT(text("--verbose"), AllOf(HasSubstr("Not sampled: /bin/tool (pids 7, 8)"),
                                       HasSubstr("(pid 10) is built with a sanitizer"),
                                       Not(HasSubstr("\x1b")), Not(HasSubstr("failed"))));
  EXPECT_EQ(json("")["unsampled"]["8"], "/bin/tool is statically linked");
}

TEST_F(ProbeReport, ScriptListsBothKinds) {
  loads(TimedLevel::kRam, 400, 1);
  tick(kPid, 4'000'000);
  std::istringstream lines(run("script", "--format json").out);
  nlohmann::json listed(nlohmann::json::value_t::array);
  for (std::string line; std::getline(lines, line);) {
    listed.push_back(nlohmann::json::parse(line));
  }
  EXPECT_THAT(members_of(listed, "event,mem,weight,cpu_ns"),
              ElementsAre("probe-accesses|RAM hit|400|null", "probe-ticks|null|0|4000000"));
}

}  // namespace
}  // namespace memprof::test
