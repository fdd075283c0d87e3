#include <nlohmann/json.hpp>

#include "end_to_end/probe_fixture.h"

// The wait of loops whose answer no machine can change. tests/benchmarks/wait has the finer
// figures.
namespace memprof::test {
namespace {

class RecordWait : public RecordProbe {
 protected:
  // The row of each function of twin_loops.
  std::map<std::string, nlohmann::json> rows(const Words& arguments) const {
    Words line{program_path("twin_loops")};
    line.insert(line.end(), arguments.begin(), arguments.end());
    EXPECT_EQ(probe(line).status, 0);
    const auto wait = nlohmann::json::parse(report({"-s", "sym", "--format=json"}))["wait"];
    EXPECT_EQ(wait["basis"], "measured");
    std::map<std::string, nlohmann::json> found;
    for (const nlohmann::json& row : wait["rows"]) {
      found[row["sym"].is_null() ? "" : row["sym"].get<std::string>()] = row;
    }
    return found;
  }

  static double share(const nlohmann::json& row) {
    return row.at("wait_ns").get<double>() / row.at("cpu_ns").get<double>();
  }
};

TEST_F(RecordWait, MissesWaitAndADivisionDoesNotAndOneThreadHasNoOtherCore) {
  auto found = rows({"far", "0.6", "chase", "rare_miss", "divide"});
  EXPECT_GT(share(found["chase"]), 0.8);
  EXPECT_GT(share(found["rare_miss"]), 0.5);
  EXPECT_LT(share(found["divide"]), 0.05);
  for (const auto& [name, row] : found) {
    EXPECT_EQ(row["causes"]["other_core"], 0) << name;
  }
  EXPECT_THAT(report({"-s", "mem", "--format=json"}),
              testing::Not(testing::HasSubstr("Other core")));
}

TEST_F(RecordWait, AChaseThatFitsInL1DoesNotWait) {
  EXPECT_LT(share(rows({"near", "100", "chase"})["chase"]), 0.1);
}

TEST_F(RecordWait, CalibrationGoesOnWhileTheProgramRuns) {
  ASSERT_EQ(probe({gather, "1"}).status, 0);
  const perfdata::Notes notes = recorded().notes;
  ASSERT_TRUE(notes.probe.level_times);
  EXPECT_LT(notes.probe.level_times->l2_limit, notes.probe.level_times->ram_median);
}

}  // namespace
}  // namespace memprof::test
