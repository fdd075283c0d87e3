// What reports say about functions, which this folder's fixture can give any name.

#include "exports/export_fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

using NamedFunctions = Exporting;

TEST_F(NamedFunctions, OneThatNoSampleHasGetsTheNearestAsASuggestion) {
  add({.ip = function("long World::advance<int>(std::vector<int>&) [clone .isra.0]")});
  add({.ip = function("(anonymous namespace)::scatter(int)")});
  add({.ip = function("gather")});
  for (const auto& [typed, meant] : {std::pair("gahter", "gather"),
                                     {"advance", "World::advance<int>"},
                                     {"World::advnce<int>", "World::advance<int>"},
                                     {"scater", "(anonymous namespace)::scatter"}}) {
    EXPECT_THAT(
        report(std::string("--symbols ") + typed).err,
        HasSubstr(std::string("function called '") + typed + "'; did you mean '" + meant + "'?"));
  }
  EXPECT_THAT(
      report("--symbols gather,qqqq --format folded").err,
      AllOf(HasSubstr("'qqqq'; 'memprof report --sort=sym' lists"), Not(HasSubstr("'gather'"))));
  // It is the other filter that leaves nothing.
  EXPECT_THAT(report("--symbols gather --pid 7").err, Not(HasSubstr("called")));
}

}  // namespace
}  // namespace memprof::test
