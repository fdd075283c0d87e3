#include "memprof/views/diff/diff.h"

#include <filesystem>
#include <functional>
#include <sstream>

#include <nlohmann/json.hpp>

#include "memprof/base/text.h"
#include "memprof/render/render.h"
#include "report/report_fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::uint64_t kMillisecond = 1'000'000;
// So long that every tick on such a miss is drawn as waiting.
constexpr std::uint64_t kSlowLatency = 4'000'000;

// A recording whose rows are threads, by name. Its ids and addresses are its own.
struct Scenario : RecordingBuilder {
  explicit Scenario(std::uint32_t first_tid) : next_tid(first_tid) {}

  void use_clock(const std::string& backend) {
    settings.backend = backend;
    events.resize(backend == "probe" ? 2 : 1);
    for (perfdata::Event& event : events) {
      event.attr.type = abi::kTypeSoftware;
      event.attr.config = abi::kSoftwareTaskClock;
    }
  }

  std::uint32_t thread(const std::string& name) {
    comm(0, {.pid = next_tid, .tid = next_tid, .name = name});
    return next_tid++;
  }

  void spend(const std::string& name, int samples, std::uint64_t weight = 100,
             std::uint64_t period = 1000, std::uint64_t source = kLoadFromRam) {
    const std::uint32_t tid = thread(name);
    for (int count = 0; count < samples; ++count) {
      sample({.pid = tid,
              .tid = tid,
              .time = ++now,
              .addr = tid * 4096ULL,
              .period = period,
              .weight = weight,
              .data_src = source});
    }
  }

  void add_ticks_event() {
    events.push_back(memory_event("clock-ticks", abi::kSoftwareTaskClock, 3));
    events.back().attr.type = abi::kTypeSoftware;
    events.back().attr.exclude_kernel = true;
  }

  // Each is a 4 ms tick at `ip`, and after it a sample of the load there. Without `resolved`, as in
  // JIT code, the tick is at the next instruction and knows nothing of the load.
  void ticks(const std::string& name, int count, std::uint64_t source = kLoadFromRam,
             bool resolved = true) {
    const std::uint32_t tid = thread(name);
    for (int tick = 0; tick < count; ++tick) {
      const abi::Sample load{.ip = 0x1000,
                             .pid = tid,
                             .tid = tid,
                             .time = ++now,
                             .addr = 0x8000,
                             .period = 1000,
                             .weight = kSlowLatency,
                             .data_src = source};
      sample({.ip = resolved ? load.ip : load.ip + 4,
              .pid = tid,
              .tid = tid,
              .time = now,
              .addr = resolved ? load.addr : 0,
              .period = 4 * kMillisecond,
              .data_src = resolved ? abi::kOpLoad : std::uint64_t{0}},
             events.size() - 1);
      sample(load);
    }
  }

  std::uint32_t next_tid;
  std::uint64_t now = 1000;
};

class Diff : public testing::Test {
 protected:
  Outcome run(std::string_view options) {
    std::vector<std::string> arguments{"diff", before.write(folder / "before.data"),
                                       after.write(folder / "after.data"), "--sort=comm"};
    for (const std::string_view word : split(options, ' ')) {
      arguments.emplace_back(word);
    }
    return run_here(arguments);
  }
  nlohmann::json json(const std::string& options = "") {
    const Outcome outcome = run(options + " --format json");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }
  Rows rows(std::string_view names, const std::string& options = "") {
    return members_of(json(options).at("rows"), names);
  }

  TempDir folder;
  Scenario before{100};
  Scenario after{900};
};

TEST_F(Diff, ComparesAmountsAndNotShares) {
  before.spend("fixed", 900);
  before.spend("other", 100);
  after.spend("other", 100);
  after.spend("new", 50);
  EXPECT_THAT(rows("comm,before,after,change"),
              ElementsAre("fixed|90000000|0|better", "new|0|5000000|worse",
                          "other|10000000|10000000|noise"));
  const nlohmann::json document = json();
  EXPECT_EQ(document.at("schema"), 1);
  EXPECT_EQ(document.at("unit"), "cycles");
  EXPECT_EQ(document.at("total").at("change"), "better");
  EXPECT_THAT(run("").out, AllOf(HasSubstr("100 M cycles of latency"), HasSubstr("within noise")));
}

TEST_F(Diff, SeesThroughAnotherRateAndCountsLatency) {
  before.spend("same", 400, 100, 1000);
  before.spend("slower", 400, 100, 1000);
  after.spend("same", 100, 100, 4000);
  after.spend("slower", 100, 300, 4000);
  EXPECT_THAT(rows("comm,after,change"),
              ElementsAre("slower|120000000|worse", "same|40000000|noise"));
}

TEST_F(Diff, TakesThePeriodFromTheEventWhereSamplesHaveNone) {
  for (Scenario* side : {&before, &after}) {
    side->events[0].attr.sample_type &= ~abi::kSamplePeriod;
    side->events[0].attr.sample_period = 7;
    side->spend("walk", 10, 0);
  }
  EXPECT_THAT(rows("before"), ElementsAre("70"));
  EXPECT_EQ(json().at("unit"), "events");
}

TEST_F(Diff, CountsAllOfATimersTime) {
  for (Scenario* side : {&before, &after}) {
    side->use_clock("timer");
    side->spend("loads", 10, 0, kMillisecond);
    side->spend("computes", 30, 0, kMillisecond, abi::kOpNone);
  }
  EXPECT_THAT(rows("comm,before"), ElementsAre("computes|30000000", "loads|10000000"));
  EXPECT_EQ(json().at("unit"), "ns");
}

TEST_F(Diff, ShowsTheWaitBesideCpuTime) {
  before.use_clock("probe");
  after.use_clock("probe");
  before.ticks("walk", 100);
  before.ticks("sum", 50, kLoadFromL1);
  after.ticks("walk", 10);
  after.ticks("sum", 50, kLoadFromL1);
  EXPECT_THAT(
      rows("comm,before,after,wait_before_ns,wait_after_ns"),
      ElementsAre("walk|400000000|40000000|400000000|40000000", "sum|200000000|200000000|0|0"));
  EXPECT_EQ(json()["total"]["wait_before_ns"], 400 * kMillisecond);
  EXPECT_EQ(json()["total"]["wait_after_ns"], 40 * kMillisecond);
  EXPECT_THAT(run("").out, AllOf(HasSubstr("with 400 ms of wait"), HasSubstr("400 ms -> 40.0 ms")));
  EXPECT_THAT(run("--format csv").out, HasSubstr("wait_before_ns,wait_after_ns"));
}

TEST_F(Diff, ComparesHardwareRecordingsByCpuTimeOnlyIfBothHaveTicks) {
  after.add_ticks_event();
  after.ticks("walk", 10);
  before.spend("walk", 10, kSlowLatency);
  EXPECT_EQ(json().at("unit"), "cycles");
  EXPECT_THAT(rows("before,after,wait_before_ns,wait_after_ns"),
              ElementsAre("40000000000|40000000000|null|40000000"));
  std::swap(before, after);
  EXPECT_THAT(rows("before,after,wait_before_ns,wait_after_ns"),
              ElementsAre("40000000000|40000000000|40000000|null"));

  after = Scenario(900);
  after.add_ticks_event();
  after.ticks("walk", 20);
  EXPECT_EQ(json().at("unit"), "ns");
  EXPECT_THAT(rows("before,after"), ElementsAre("40000000|80000000"));
  EXPECT_EQ(json("--sort=local_weight").at("unit"), "cycles");
}

// The same latencies get other labels. The later run also drifts by a tenth.
TEST_F(Diff, NeverTakesAChangeOfThresholdsForAChangeInTheProgram) {
  before.use_clock("probe");
  after.use_clock("probe");
  before.settings.level_times = {.l2_limit = 2 * kSlowLatency};
  after.settings.level_times = {.l2_limit = 1, .ram_limit = 2 * kSlowLatency};
  for (const bool resolved : {true, false}) {
    before.ticks("walk", 5000, kLoadFromL2, resolved);
    after.ticks("walk", 5500, kLoadFromRam, resolved);
  }
  for (const std::string keys : {"mem", "mem,sym", "tlb", "snoop", "daddr", "op", "insn"}) {
    const std::string options = "--fail-above 0 --fail-row-above 0 --sort=" + keys;
    EXPECT_THAT(rows("change", options), AllOf(testing::Each("noise"), Not(testing::IsEmpty())))
        << keys;
    EXPECT_THAT(rows("change", options + " --limit 1"), testing::Each("noise")) << keys;
  }
  EXPECT_THAT(rows("mem,before,after", "--sort=mem"), testing::Contains("RAM hit|0|44000000000"));
}

TEST_F(Diff, CountsALevelsGrowthAsFarAsItsCodeGrew) {
  before.use_clock("probe");
  after.use_clock("probe");
  before.ticks("walk", 900, kLoadFromL2);
  after.ticks("walk", 1600, kLoadFromRam);
  // The code has 700 more, of which 150 are noise.
  EXPECT_THAT(rows("mem,noise,change", "--sort=mem --drift 0"),
              ElementsAre("RAM hit|4200000000|worse", "L2 hit|3600000000|noise"));
  EXPECT_EQ(run("--sort=mem --drift 0 --fail-row-above 60").status, 3);
  EXPECT_EQ(run("--sort=mem --drift 0 --fail-row-above 62").status, 0);
}

TEST_F(Diff, FailsOnARowsGrowthBeyondTheNoiseByAShareOfTheOldTotal) {
  before.spend("grows", 36);
  before.spend("stays", 964);
  after.spend("grows", 364);
  after.spend("stays", 964);
  // 328 more, less 60 of noise, is 26.8% of 1,000.
  const Outcome failed = run("--drift 0 --fail-row-above 26 --limit 0");
  EXPECT_EQ(failed.status, 3);
  EXPECT_THAT(failed.err, AllOf(HasSubstr("grows grew"), HasSubstr("26.8%")));
  EXPECT_THAT(failed.out, HasSubstr("worse"));
  EXPECT_EQ(run("--drift 0 --fail-row-above 27%").status, 0);
  EXPECT_EQ(run("").status, 0);
  EXPECT_EQ(run("--fail-row-above 5 --percent-limit 90").status, 3) << "a hidden row counts";
  EXPECT_EQ(run("--fail-above -1").status, 2);
}

TEST_F(Diff, FailsOnATotalThatGrewThinlyOverManyRows) {
  for (int row = 0; row < 32; ++row) {
    before.spend("part" + std::to_string(row), 20);
    after.spend("part" + std::to_string(row), 31);
  }
  const Outcome failed = run("--fail-above 5");
  EXPECT_EQ(failed.status, 3);
  EXPECT_THAT(failed.err, AllOf(HasSubstr("the total grew"), HasSubstr("55.0%"),
                                HasSubstr("no one row grew"), HasSubstr("no clock samples")));
  // The noise is the root of 18.9% squared and 15% squared.
  EXPECT_EQ(run("--fail-above 30").status, 3);
  EXPECT_EQ(run("--fail-above 31").status, 0);
  EXPECT_EQ(run("--fail-row-above 5").status, 0);
}

TEST_F(Diff, PassesTimeThatOnlyMovedToAnotherRow) {
  before.spend("lookup", 1000);
  after.spend("main", 1000);
  EXPECT_EQ(run("--fail-above 0").status, 0);
  EXPECT_EQ(run("--fail-row-above 5").status, 3);
  EXPECT_EQ(run("--fail-above 5 --fail-row-above 5").status, 3);
  after.spend("added", 500);
  EXPECT_THAT(run("--fail-above 5").err,
              AllOf(HasSubstr("the total grew"), HasSubstr("added grew")));
}

TEST_F(Diff, GatesOnCpuTimeWhateverTheWaitOrTheKeys) {
  before.add_ticks_event();
  after.add_ticks_event();
  before.ticks("walk", 300);
  after.ticks("walk", 300, kLoadFromL1);
  after.spend("walk", 900, kSlowLatency);
  for (const std::string keys : {"sym", "local_weight"}) {
    EXPECT_EQ(run("--fail-above 5 --sort=" + keys).status, 0) << keys;
  }
  after.ticks("walk", 300, kLoadFromL1);
  before.spend("walk", 2000, kSlowLatency);
  for (const std::string keys : {"sym", "local_weight"}) {
    EXPECT_THAT(run("--fail-above 5 --sort=" + keys).err,
                HasSubstr("the total grew by 1.20 s of CPU time"))
        << keys;
  }
}

TEST_F(Diff, TakesTheTotalFromTheKernelsAccount) {
  for (Scenario* side : {&before, &after}) {
    side->use_clock("timer");
    side->spend("walk", 100, 0, 4 * kMillisecond);
  }
  after.counts.command = {.system_ns = 200 * kMillisecond, .user_ns = 400 * kMillisecond};
  EXPECT_EQ(run("--fail-above 5").status, 0) << "only one of them has it";
  before.counts.command.user_ns = 400 * kMillisecond;
  EXPECT_THAT(rows("comm,before,after,change"),
              ElementsAre("[not sampled]|0|200000000|worse", "walk|400000000|400000000|noise"));
  EXPECT_EQ(json()["total"]["after"], 600 * kMillisecond);
  EXPECT_EQ(json()["total"]["noise"], 60 * kMillisecond) << "only the drift";
  EXPECT_EQ(run("--fail-above 5").status, 3);
  EXPECT_EQ(run("--fail-above 5 --comms walk").status, 0);

  // As when the command leaves its work to a child that it does not wait for.
  after.counts.command = {.user_ns = kMillisecond};
  EXPECT_EQ(json()["total"]["after"], 400 * kMillisecond);
}

// Runs of one thread that takes the given CPU times, of which a tenth is in the kernel.
class Runs : public Diff {
 protected:
  void add(diff::Series& series, std::uint64_t old_ms, std::uint64_t new_ms,
           std::uint64_t new_sleep_ms = 0) {
    struct Opened {
      explicit Opened(const std::string& path) : profile(path) {}
      access::Profile profile;
      query::Analysis analysis{profile, {}, 1};
      query::Query query{analysis, {}};
    };
    const auto write = [&](const char* name, std::uint64_t ms) {
      Scenario side(100);
      side.use_clock("timer");
      side.spend("walk", 900, 0, ms * kMillisecond / 1000);
      side.counts.command = {.system_ns = ms * kMillisecond / 10,
                             .user_ns = ms * kMillisecond / 10 * 9};
      return side.write(folder / name);
    };
    Opened old_run(write("old.data", old_ms));
    Opened new_run(write("new.data", new_ms));
    series.add({old_run.query, old_ms * kMillisecond},
               {new_run.query, (new_ms + new_sleep_ms) * kMillisecond});
  }

  static nlohmann::json json_of(const diff::Series& series) {
    std::ostringstream out;
    render::write_document(out, series.result().document, render::parse_format("json", false), {});
    return nlohmann::json::parse(out.str());
  }

  diff::Options options{.keys = query::parse_sort_keys("comm"), .fail_above = 0.05};
};

TEST_F(Runs, StopSoonOnAQuietMachineWhoseSpeedDrifts) {
  diff::Series series(options, {"old", "new"}, {});
  for (const std::uint64_t ms : {1000U, 1500U, 2000U, 1100U}) {
    EXPECT_FALSE(series.is_complete());
    add(series, ms, ms / 10 * 11);
  }
  EXPECT_TRUE(series.is_complete());
  EXPECT_THAT(series.result().failures,
              testing::Contains(HasSubstr("10.0% against noise of 0.0%")));
  const nlohmann::json document = json_of(series);
  EXPECT_EQ(document["runs"], 4);
  EXPECT_EQ(document["total"]["change"], "worse");
  EXPECT_THAT(members_of(document["rows"], "comm,before,after"),
              ElementsAre("walk|1260000000|1386000000", "[not sampled]|140000000|154000000"));
}

TEST_F(Runs, AreNotSwayedByADisturbedRun) {
  diff::Series series(options, {"old", "new"}, {});
  add(series, 1700, 1100);
  while (!series.is_complete()) {
    add(series, 1000, 1100);
  }
  const nlohmann::json document = json_of(series);
  EXPECT_EQ(document["runs"], 6);
  EXPECT_EQ(document["total"]["before"], 1000 * kMillisecond);
  EXPECT_EQ(document["total"]["change"], "worse");
}

TEST_F(Runs, EndAtTheCapAndSaySo) {
  diff::Series series(options, {"old", "new"}, {});
  for (std::uint64_t pair = 0; !series.is_complete(); ++pair) {
    add(series, 1000, pair % 2 == 0 ? 700 : 1400);
  }
  EXPECT_THAT(series.result().failures, testing::IsEmpty());
  EXPECT_THAT(series.result().warnings, ElementsAre(HasSubstr("after 100 runs")));
}

TEST_F(Runs, WarnOfTimeThatIsLostOffTheCpu) {
  diff::Series series(options, {"old", "new"}, 2);
  add(series, 1000, 1000, 500);
  add(series, 1000, 1000, 500);
  EXPECT_TRUE(series.is_complete());
  EXPECT_THAT(series.result().warnings, ElementsAre(HasSubstr("elapsed time grew")));
  EXPECT_EQ(json_of(series)["elapsed"]["change"], "worse");
}

TEST_F(Diff, SumsHiddenRowsInOne) {
  for (const int samples : {300, 200, 100}) {
    before.spend("thread" + std::to_string(samples), samples, 1, 1);
  }
  after.spend("thread100", 1, 1, 1);
  EXPECT_THAT(rows("comm,before,after", "--limit 1"), ElementsAre("thread300|300|0", "null|300|1"));
  EXPECT_EQ(run("-j 1").out, run("-j 3").out);
}

TEST_F(Diff, RefusesRecordingsOfDifferentThings) {
  const std::vector<std::pair<std::function<void(Scenario&)>, std::string>> cases{
      {[](Scenario& side) { side.use_clock("timer"); },
       "the intel backend against the timer backend"},
      {[](Scenario& side) { side.settings.types = abi::AccessTypes::kLoads; },
       "loads and stores against loads"},
      {[](Scenario& side) { side.events[0].attr.config1 = 90; },
       "slower than 30 cycles against loads slower than 90"},
      {[](Scenario& side) {
         side.events[0].attr.exclude_kernel = side.events[1].attr.exclude_kernel = true;
       },
       "user and kernel code against user code"},
      {[](Scenario& side) { side.events[1] = memory_event("cpu/splits/P", 0x41d0, 2); },
       "cpu/splits/P"},
      {[](Scenario& side) { side.events[1].attr.config = 0x41d0; }, "with config 0x41d0"},
      {[](Scenario& side) { side.settings.target = "all CPUs"; },
       "chosen processes against whole CPUs"},
  };
  before.spend("walk", 10);
  for (const auto& [change, words] : cases) {
    after = Scenario(900);
    change(after);
    after.spend("walk", 10);
    const Outcome outcome = run("");
    EXPECT_EQ(outcome.status, 1) << words;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(words), HasSubstr("record both with the same")));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST_F(Diff, NeverTakesAnEmptyOrLossyRecordingForACure) {
  before.spend("walk", 1000);
  EXPECT_EQ(run("").status, 1);
  EXPECT_THAT(run("").err, HasSubstr("after.data has no samples"));
  after.spend("walk", 500);
  after.lost(after.now, 500);
  EXPECT_THAT(rows("change"), ElementsAre("noise"));
  EXPECT_THAT(run("").err, HasSubstr("after.data lost samples"));
}

TEST_F(Diff, NeverPassesAPartOfARunThroughTheGate) {
  before.spend("walk", 1000);
  after.spend("walk", 100);
  before.counts.command.status = 0;
  after.counts.command.status = 134;
  EXPECT_THAT(run("").err,
              HasSubstr("after.data: the run ended with status 134, as after SIGABRT"));
  EXPECT_EQ(run("--fail-above 5").status, 1);
  after.counts.command.status = 0;
  EXPECT_EQ(run("--fail-above 5").status, 0);

  const std::string cut = folder / "after.data";
  std::filesystem::resize_file(cut, std::filesystem::file_size(cut) * 2 / 3);
  const Outcome outcome = run_here({"diff", folder / "before.data", cut, "--fail-above=5"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("after.data lacks its end"));
}

TEST_F(Diff, TakesNoCpuTimeThatTheProbeMissedForAGain) {
  before.use_clock("probe");
  after.use_clock("probe");
  before.ticks("walk", 300);
  after.ticks("walk", 100);
  EXPECT_THAT(rows("change"), ElementsAre("better"));
  after.counts.command = {0, 1200 * kMillisecond, 400 * kMillisecond};
  EXPECT_THAT(rows("change"), ElementsAre("noise"));
  EXPECT_THAT(run("").err, HasSubstr("only 33% of the command's 1.20 s of CPU time was sampled"));
}

TEST_F(Diff, WarnsOfWhatTheProbeMissedOnOneSide) {
  for (Scenario* side : {&before, &after}) {
    side->use_clock("probe");
    side->ticks("walk", 10);
  }
  perfdata::encode_unsampled_process(after.records, {7, 1, "static", "/bin/tool"});
  perfdata::encode_burst_counts(before.records, {.by_ending = {{"complete", 10}}, .cold = 9});
  EXPECT_THAT(run("").err, AllOf(HasSubstr("after.data: not sampled: /bin/tool (pid 7)"),
                                 Not(HasSubstr("are uncertain"))));
  EXPECT_THAT(run("--sort=mem").err, HasSubstr("before.data: 90% of"));
}

TEST_F(Diff, WarnsOfKeysThatDifferBetweenRuns) {
  before.spend("walk", 10);
  after.spend("walk", 10);
  EXPECT_THAT(run("--sort=dcacheline").err, HasSubstr("differ between runs"));
  EXPECT_THAT(run("").err, Not(HasSubstr("differ between runs")));
  EXPECT_THAT(members_of(json("--sort=dcacheline --comms=walk,wlak")["caveats"], "id"),
              testing::IsSupersetOf({"unstable_keys", "unmatched_filter"}));
  EXPECT_EQ(run_here({"diff", folder / "before.data"}).status, 2);
}

}  // namespace
}  // namespace memprof::test
