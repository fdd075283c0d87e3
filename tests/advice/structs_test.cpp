#include <algorithm>

#include <nlohmann/json.hpp>

#include "end_to_end/probe_fixture.h"

// Advice on real recordings of programs whose right edit no machine can change.
namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class AdviseOnStructs : public RecordProbe {
 protected:
  // Null if there is none.
  nlohmann::json finding(const std::string& kind) const {
    const auto advice =
        nlohmann::json::parse(memprof({"advise", "--format=json"}, folder.path()).out);
    for (const nlohmann::json& each : advice["findings"]) {
      if (each["kind"] == kind) {
        return each;
      }
    }
    ADD_FAILURE() << "no " << kind << " in " << advice.dump(1);
    return {};
  }

  void expect_split_of_x_and_vx() const {
    const nlohmann::json split = finding("split");
    ASSERT_FALSE(split.is_null());
    EXPECT_EQ(split["type"], "particle");
    EXPECT_EQ(split["sym"], "advance");
    EXPECT_THAT(split["srcline"], HasSubstr("struct_habits.c:"));
    EXPECT_THAT(split["code"],
                AllOf(ContainsRegex("struct particle \\{\\s+double x;\\s+double vx;\\s+\\};"),
                      HasSubstr("struct particle_cold {")));
  }

  const std::string program = program_path("struct_habits");
};

TEST_F(AdviseOnStructs, AScanIsSplitAndStartUpMakesNoFieldHot) {
  ASSERT_EQ(probe({program, "scan"}).status, 0);
  expect_split_of_x_and_vx();
  EXPECT_THAT(report({}), HasSubstr("Splitting x and vx from the rest of particle"));
  EXPECT_THAT(memprof({"advise"}, folder.path()).out, Not(HasSubstr("The filters hide")));
  EXPECT_THAT(memprof({"advise", "--symbols=advance"}, folder.path()).out,
              HasSubstr("The filters hide"));
  std::map<std::string, nlohmann::json> groups;
  const auto layout = nlohmann::json::parse(report({"--layout", "particle", "--format=json"}));
  for (const nlohmann::json& field : layout["types"][0]["fields"]) {
    groups[field["field"]] = field["used_with"];
  }
  EXPECT_THAT(groups["x"], testing::StartsWith("A"));
  EXPECT_THAT(groups["vx"], testing::StartsWith("A"));
  EXPECT_THAT(groups["label"].dump(), Not(HasSubstr("A")));
}

// The default screen first looks at only the few functions that wait most.
TEST_F(AdviseOnStructs, TheDefaultScreenHasTheWholeGainOfAStructThatManyFunctionsShare) {
  ASSERT_EQ(probe({program, "parts"}).status, 0);
  const std::string advice = memprof({"advise"}, folder.path()).out;
  const std::string before_gain = "Few bytes of each line are used: the edit ";
  ASSERT_THAT(advice, HasSubstr(before_gain));
  const std::string rest = advice.substr(advice.find(before_gain) + before_gain.size());
  std::string screen = report({});
  std::ranges::replace(screen, '\n', ' ');
  EXPECT_THAT(screen, HasSubstr("Splitting x and vx from the rest of particle " +
                                rest.substr(0, rest.find('\n'))));
}

// Which edits pay depends on the machine, but none is to be listed for each caller.
TEST_F(AdviseOnStructs, TheCopiesOfAnInlinedLookUpShareTheirFindings) {
  ASSERT_EQ(probe({program, "look-ups"}).status, 0);
  const auto advice =
      nlohmann::json::parse(memprof({"advise", "--format=json"}, folder.path()).out);
  std::map<std::string, int> counts;
  for (const nlohmann::json& each : advice["findings"]) {
    counts[each["kind"]] += each["sym"] == "look_up" ? 1 : 0;
  }
  EXPECT_THAT(counts, AllOf(Not(testing::IsEmpty()),
                            testing::Each(testing::Pair(testing::_, testing::Le(1)))));
}

TEST_F(AdviseOnStructs, TheTimerFindsTheSameSplit) {
  SKIP_WITHOUT_TIMER();
  ASSERT_EQ(memprof({"record", "--backend", "timer", program, "scan"}, folder.path()).status, 0);
  expect_split_of_x_and_vx();
}

TEST_F(AdviseOnStructs, ObjectsThatAreAllocatedOneByOneAreReordered) {
  ASSERT_EQ(probe({program, "wander"}).status, 0);
  const nlohmann::json reorder = finding("reorder");
  ASSERT_FALSE(reorder.is_null());
  EXPECT_THAT(reorder["code"],
              ContainsRegex("struct particle \\{\\s+double x;\\s+double vx;\\s+[cd]"));
  EXPECT_THAT(reorder["edit"], HasSubstr("takes 256 bytes"));
}

TEST_F(AdviseOnStructs, PartsThatWouldShareTheCacheAreNotSplit) {
  ASSERT_EQ(probe({program, "hop"}).status, 0);
  EXPECT_THAT(memprof({"advise"}, folder.path()).out,
              AllOf(HasSubstr("of CPU time"), Not(HasSubstr("Few bytes of each line"))));
}

TEST_F(AdviseOnStructs, AGraphThatIsWalkedAtRandomIsNoList) {
  ASSERT_EQ(probe({program, "surf"}).status, 0);
  EXPECT_THAT(memprof({"advise"}, folder.path()).out,
              AllOf(HasSubstr("Each look-up"), Not(HasSubstr("Each miss needs the last"))));
}

TEST_F(AdviseOnStructs, AListThatLiesInOrderHasItsValuesPutInAnArray) {
  ASSERT_EQ(probe({program, "list"}).status, 0);
  EXPECT_THAT(memprof({"advise"}, folder.path()).out,
              AllOf(HasSubstr("in an array of their own"), Not(HasSubstr("Swap the loops"))));
}

TEST_F(AdviseOnStructs, ATrieIsToBeReplacedAndNotPacked) {
  ASSERT_EQ(probe({program, "trie"}).status, 0);
  EXPECT_THAT(finding("chase").dump(), HasSubstr("If the keys' order is not needed"));
}

TEST_F(AdviseOnStructs, ATypeOfTheSystemIsLeftAlone) {
  ASSERT_EQ(probe({program, "stat"}).status, 0);
  const nlohmann::json split = finding("split");
  ASSERT_FALSE(split.is_null());
  EXPECT_TRUE(split["code"].is_null());
  EXPECT_THAT(split["edit"], HasSubstr("Leave the declaration of stat alone"));
}

}  // namespace
}  // namespace memprof::test
