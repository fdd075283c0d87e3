#include <nlohmann/json.hpp>

#include "c2c/scenario.h"
#include "memprof/base/text.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using Statistics = std::map<std::string, std::string>;

// Lines of "NAME : VALUE", or with spaces for the colon. perf has one name in both of its tables.
Statistics statistics_in(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ',' || letter == ':'; });
  Statistics statistics;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t gap = line.rfind("  ");
    const std::string_view value = gap == std::string_view::npos ? "" : trim(line.substr(gap));
    if (parse_unsigned(value) || (value.ends_with('%') && !value.ends_with("nan%"))) {
      statistics[std::string(trim(line.substr(0, gap)))].append(value).push_back(' ');
    }
  }
  return statistics;
}

void expect_agreement_with_perf(const std::string& file) {
  const Outcome perf = run_program({"perf", "c2c", "report", "--stats", "-f", "-i", file});
  const Statistics theirs = statistics_in(perf.out);
  SKIP_IF(theirs.empty(), kNoTool) << "perf is installed, but cannot read it: " << perf.err;
  EXPECT_GT(theirs.size(), 35);
  EXPECT_THAT(statistics_in(run_here({"c2c", "--stats", "-i", file}).out),
              testing::IsSupersetOf(theirs));
}

// Every kind of load and store that a driver reports, some with no address or no mapping.
void add_every_source(Scenario& scenario) {
  using namespace abi;
  std::mt19937 random(1);
  const auto any = [&](std::vector<unsigned> values) { return values[random() % values.size()]; };
  const auto any_byte = [&](std::vector<unsigned> values) {
    return static_cast<std::uint8_t>(any(std::move(values)));
  };
  scenario.builder.comm(0, {.pid = 100, .tid = 100, .name = "worker"});
  scenario.map(100, {.start = 0x1000,
                     .length = 4096,
                     .prot = kProtRead | kProtExecute,
                     .flags = kMapPrivate,
                     .path = "//anon"});
  scenario.map(100, {.start = Scenario::kLine,
                     .length = 1 << 20,
                     .prot = kProtRead | kProtWrite,
                     .flags = kMapPrivate,
                     .path = "//anon"});
  for (int sample = 0; sample < 3000; ++sample) {
    const DataSource source{
        .op = any_byte({kOpLoad, kOpLoad, kOpStore, kOpLoad | kOpStore}),
        .lvl = static_cast<std::uint16_t>(
            any({kLvlHit, kLvlHit, kLvlMiss, kLvlUnknown}) |
            any({0, kLvlL1, kLvlFillBuffer, kLvlL2, kLvlL3, kLvlL3 | kLvlRemoteCache1, kLvlLocalRam,
                 kLvlRemoteRam1, kLvlRemoteCache2, kLvlIo, kLvlUncached})),
        .snoop = any_byte({kSnoopUnknown, kSnoopNone, kSnoopHit, kSnoopHitModified}),
        .lock = any_byte({0, kLockLocked}),
        .remote = random() % 4 == 0 && sample % 2 == 0,
        .snoopx = any_byte({0, 0, kSnoopxPeer}),
        .blk = any_byte({0, kBlockedData, kBlockedAddress}),
        .hops = any_byte({0, 0, 2})};
    const std::uint64_t address = Scenario::kLine + random() % 8000 * 8;
    scenario.builder.sample({.ip = sample % 50 == 1 ? 0x9000U : 0x1000U,
                             .pid = 100,
                             .tid = 100,
                             .time = ++scenario.now,
                             .addr = sample % 50 == 0 ? 0 : address,
                             .cpu = 0,
                             .period = 1,
                             .data_src = (sample % 100 == 0 ? DataSource() : source).pack()});
  }
}

TEST(C2cStatistics, AgreeWithTheInstalledPerf) {
  SKIP_WITHOUT_TOOL("perf");
  Scenario scenario(Hardware::kIbs);
  add_every_source(scenario);
  expect_agreement_with_perf(scenario.write());
}

TEST(C2cStatistics, AgreeWithTheInstalledPerfOnRealRecordings) {
  SKIP_WITHOUT_TOOL("perf");
  SKIP_WITHOUT_RECORDINGS();
  expect_agreement_with_perf(*recordings_dir() / "intel-skylakesp-8173m-loads-weightstruct.data");
}

TEST(C2cStatistics, CountLinesWithSnoopsAndAllTheirSamples) {
  Scenario scenario;
  scenario.add({101, Scenario::kLine, Op::kSnoopedLoad});
  scenario.add({101, Scenario::kLine + 8, Op::kStore});
  scenario.add({101, Scenario::kLine + 64, Op::kRemoteLoad});
  scenario.add({101, Scenario::kLine + 128, Op::kLoad});
  const nlohmann::json counts = scenario.json("--stats");
  EXPECT_THAT(members_of(nlohmann::json::array({counts["trace"]}),
                         "records,local_hitm,remote_hitm,l2_hits"),
              testing::ElementsAre("4|1|1|1"));
  EXPECT_THAT(members_of(nlohmann::json::array({counts["shared_lines"]}), "lines,loads,stores"),
              testing::ElementsAre("2|2|1"));
  EXPECT_EQ(scenario.json("--stats --double-cl")["shared_lines"]["lines"], 1);
}

TEST(C2cStatistics, HitmOfRealRecordingsIsWhatPerfCounted) {
  SKIP_WITHOUT_RECORDINGS();
  const auto all = nlohmann::json::parse(read_file(*recordings_dir() / "expected.json"));
  std::uint64_t total = 0;
  for (const auto& [name, expected] : all.items()) {
    const std::string file = *recordings_dir() / name;
    const Outcome outcome =
        run_here({"c2c", "-i", file, "--format=json", "--show-all", "--limit=0"});
    ASSERT_EQ(outcome.status, 0) << name << outcome.err;
    const auto found = nlohmann::json::parse(outcome.out);
    if (!expected.contains("hitm")) {
      EXPECT_TRUE(found["cannot_judge"].is_string()) << name;
      continue;
    }
    EXPECT_EQ(found["hitm"], expected["hitm"]) << name;
    const auto trace = nlohmann::json::parse(
        run_here({"c2c", "-i", file, "--format=json", "--stats"}).out)["trace"];
    EXPECT_EQ(trace["local_hitm"].get<int>() + trace["remote_hitm"].get<int>(), expected["hitm"]);
    EXPECT_EQ(trace["records"], expected["sample_records"]);
    total += expected["hitm"].get<std::uint64_t>();
  }
  EXPECT_NE(total, 0);
}

}  // namespace
}  // namespace memprof::test
