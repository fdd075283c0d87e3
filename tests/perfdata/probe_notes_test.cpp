#include <gmock/gmock.h>

#include "memprof/runahead/levels.h"
#include "reading.h"
#include "support/memprof.h"
#include "support/recording_builder.h"

namespace memprof::perfdata {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr LevelTimes kStoredTimes{30, 40, 120, 150, 2000, 8, 70, 300, 2500};

test::RecordingBuilder probe_scenario() {
  using enum runahead::TimedLevel;
  test::RecordingBuilder builder;
  builder.settings = {.backend = "probe", .target = "./server", .level_times = kStoredTimes};
  builder.events = {test::memory_event("probe-accesses", abi::kSoftwareTaskClock, 1),
                    test::memory_event("probe-ticks", abi::kSoftwareTaskClock, 2)};
  for (Event& event : builder.events) {
    event.attr.type = abi::kTypeSoftware;
    event.attr.sample_type |= abi::kSamplePeriod;
  }
  builder.sample(
      {.pid = 7, .tid = 7, .time = 9, .period = 4'000'000, .data_src = abi::DataSource().pack()},
      1);
  for (const auto& [level, latency] : {std::pair(kL1OrL2, 8U),
                                       {kL2OrL3, 35U},
                                       {kL3, 70U},
                                       {kL3OrRam, 140U},
                                       {kRam, 300U},
                                       {kOtherCoreOrRam, 310U},
                                       {kStreaming, 0U},
                                       {kNone, 0U}}) {
    builder.sample({.pid = 7,
                    .tid = 7,
                    .time = 9,
                    .addr = 0x1000,
                    .period = 1,
                    .weight = latency,
                    .data_src = data_source_word(abi::kOpLoad, level, false)});
  }
  encode_burst_counts(builder.records, {{{"complete", 3}, {"system_call", 1}}, 2, 1});
  encode_unsampled_process(builder.records, {8, 10, "static", "/bin/tool"});
  return builder;
}

void expect_probe_scenario(const std::string& path) {
  const Reading reading(path);
  EXPECT_THAT(reading.warnings, testing::IsEmpty());
  EXPECT_EQ(reading.notes.settings.value().level_times, kStoredTimes);
  EXPECT_EQ(reading.notes.probe.bursts, (BurstCounts{{{"complete", 3}, {"system_call", 1}}, 2, 1}));
  EXPECT_THAT(reading.notes.probe.unsampled,
              ElementsAre(UnsampledProcess{8, 10, "static", "/bin/tool"}));
  const std::string report =
      test::memprof({"report", "-i", path, "-s", "mem", "--format", "json"}).out;
  for (const char* text :
       {"\"L1 or L2 hit", "\"L2 or L3 hit", "\"L3 hit", "\"L3 or Local RAM hit", "\"RAM hit",
        "\"Other core or RAM", "\"Streaming (no level)", "\"cpu_ns\":4000000"}) {
    EXPECT_THAT(report, HasSubstr(text));
  }
}

TEST(ProbeNotes, AreReadAsTheyWereWritten) {
  const test::TempDir folder;
  expect_probe_scenario(probe_scenario().write(folder / "perf.data"));
}

TEST(ProbeNotes, KeepTheTimesThatAFileNeedNotHave) {
  const test::TempDir folder;
  test::RecordingBuilder builder = probe_scenario();
  LevelTimes times = kStoredTimes;
  times.locked_hit = 17;
  times.dense_scan = 3900;
  times.skipping_scan = 8800;
  builder.settings.level_times = times;
  const Reading reading(builder.write(folder / "perf.data"));
  EXPECT_EQ(reading.notes.settings.value().level_times, times);
}

// Every later release must read this file. Never write it again.
TEST(ProbeNotes, AFrozenRecordingIsReadWhole) {
  expect_probe_scenario(test::source_dir() / "tests/perfdata/recordings/v1_probe.data");
}

}  // namespace
}  // namespace memprof::perfdata
