#include <fstream>

#include <nlohmann/json.hpp>

#include "memprof/base/text.h"
#include "report/report_fixture.h"
#include "support/host_checks.h"

namespace memprof::test {
namespace {

nlohmann::json json_report(const std::string& path, std::vector<std::string> options) {
  options.insert(options.begin(), {"report", "--format=json", "-i", path});
  const Outcome outcome = run_here(options);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return nlohmann::json::parse(outcome.out);
}

class RealRecordings : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_RECORDINGS();
    expected = nlohmann::json::parse(std::ifstream(*recordings_dir() / "expected.json"));
  }

  nlohmann::json expected;
};

TEST_F(RealRecordings, EverySampleIsInATableOrCounted) {
  for (const auto& [name, facts] : expected.items()) {
    const nlohmann::json report = json_report(*recordings_dir() / name, {});
    std::uint64_t samples = report["counts"]["not_memory"];
    for (const nlohmann::json& table : report["tables"]) {
      samples += table["samples"].get<std::uint64_t>();
    }
    EXPECT_EQ(report["counts"]["sample_records"], facts["sample_records"]) << name;
    EXPECT_EQ(samples, facts["sample_records"]) << name;
    EXPECT_EQ(report["backend"].is_null(), !facts.contains("mem")) << name;
  }
}

TEST_F(RealRecordings, LevelsAreThosePerfCounted) {
  int compared = 0;
  for (const auto& [name, facts] : expected.items()) {
    if (!facts.contains("mem")) {
      continue;
    }
    const nlohmann::json report = json_report(*recordings_dir() / name, {"--sort=mem"});
    nlohmann::json counted;
    for (const nlohmann::json& table : report["tables"]) {
      for (const nlohmann::json& row : table["rows"]) {
        // perf's N/A also holds the operations that are not accesses.
        const bool known = row["mem"].is_string();
        counted[table["event"].get<std::string>()][known ? row["mem"].get<std::string>() : "N/A"] =
            row["samples"].get<int>() + (known ? 0 : report["counts"]["not_memory"].get<int>());
      }
    }
    EXPECT_EQ(counted, facts["mem"]) << name;
    ++compared;
  }
  EXPECT_GE(compared, 2);
}

TEST_F(RealRecordings, TheDefaultScreenFitsAndConcludesWhereThereAreLatencies) {
  for (const auto& [name, facts] : expected.items()) {
    const std::string screen = run_here({"report", "-i", *recordings_dir() / name}).out;
    EXPECT_TRUE(fits_one_screen(screen)) << name;
    EXPECT_EQ(screen.find("of the sampled latency is from") != std::string::npos,
              facts.contains("mem"))
        << name;
  }
}

TEST(StockPerf, WeCountWhatItJustRecordedAsItDoes) {
  SKIP_IF(!emulator().empty(), kEmulated) << "perf cannot run another architecture's program";
  SKIP_WITHOUT_TOOL("perf");
  SKIP_WITHOUT_PERF_EVENTS();
  const TempDir folder;
  const std::string path = folder / "perf.data";
  const Outcome recorded = run_program({"perf", "record", "-N", "-d", "-e", "cpu-clock:u", "-o",
                                        path, program_path("gather"), "0.1"});
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  const std::string listing = run_program({"perf", "script", "-i", path, "-F", "ip,sym"}).out;
  const auto lines = split(listing, '\n');
  const auto in_gather =
      std::ranges::count_if(lines, [](auto line) { return line.ends_with(" gather"); });

  const nlohmann::json report = json_report(path, {"--sort=sym"});
  EXPECT_EQ(report["counts"]["sample_records"], lines.size());
  EXPECT_THAT(members_of(report["tables"][0]["rows"], "sym,samples"),
              testing::Contains("gather|" + std::to_string(in_gather)));
  EXPECT_THAT(run_here({"report", "-i", path}).out,
              testing::HasSubstr("No event here samples memory"));
}

}  // namespace
}  // namespace memprof::test
