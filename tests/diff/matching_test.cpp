#include "matching.h"

#include <gmock/gmock.h>

namespace memprof::diff {
namespace {

using testing::UnorderedElementsAre;

// "old -> new" for each match of equally costly objects.
std::vector<std::string> pairs(const std::vector<std::string>& before,
                               const std::vector<std::string>& after, bool objects = true) {
  const auto costs = [](const std::vector<std::string>& names) {
    std::vector<RowCost> all;
    for (const std::string& name : names) {
      all.emplace_back(RowCost{.name = {name}}).estimate = {1000, 1'000'000};
    }
    return all;
  };
  const std::vector<RowCost> old_costs = costs(before);
  const std::vector<RowCost> new_costs = costs(after);
  std::vector<std::string> texts;
  for (const Match& found : match(old_costs, new_costs, {}, {objects})) {
    texts.push_back((found.before ? name_text(*found.before) : "") + " -> " +
                    (found.after ? name_text(*found.after) : ""));
  }
  return texts;
}

TEST(Matching, FollowsAnObjectWhoseSizeAndLineWereEdited) {
  EXPECT_THAT(pairs({"512 B allocated at a.c:31"}, {"1.5 KiB allocated at a.c:33"}),
              UnorderedElementsAre("512 B allocated at a.c:31 -> 1.5 KiB allocated at a.c:33"));
  EXPECT_THAT(pairs({"Row[8] at a.c:1", "Row[8] at a.c:5"}, {"Row[8] at a.c:1", "Row[9] at a.c:6"}),
              UnorderedElementsAre("Row[8] at a.c:1 -> Row[8] at a.c:1",
                                   "Row[8] at a.c:5 -> Row[9] at a.c:6"));
}

TEST(Matching, DoesNotGuess) {
  EXPECT_THAT(pairs({"stack of thread 2"}, {"stack of thread 3"}),
              UnorderedElementsAre("stack of thread 2 -> ", " -> stack of thread 3"));
  EXPECT_THAT(pairs({"table12"}, {"table13"}), UnorderedElementsAre("table12 -> ", " -> table13"));
  EXPECT_THAT(pairs({"T at a.c:1", "T at a.c:2"}, {"T at a.c:3"}),
              UnorderedElementsAre("T at a.c:1 -> ", "T at a.c:2 -> ", " -> T at a.c:3"));
  EXPECT_THAT(pairs({"a.c:1"}, {"a.c:2"}, false), UnorderedElementsAre("a.c:1 -> ", " -> a.c:2"));
}

TEST(Matching, TakesOnlyAnObjectsNumbersForAnEdit) {
  const auto rows = [](const std::string& object, const std::string& node) {
    const std::vector<RowCost> before{
        RowCost{.name = {std::string("T at a.c:1"), std::string("0")}}};
    const std::vector<RowCost> after{RowCost{.name = {object, node}}};
    return match(before, after, {}, {true, false}).size();
  };
  EXPECT_EQ(rows("T at a.c:2", "0"), 1U);
  EXPECT_EQ(rows("T at a.c:1", "1"), 2U);
}

}  // namespace
}  // namespace memprof::diff
