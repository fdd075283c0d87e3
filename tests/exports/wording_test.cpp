// What reports say about functions, which this folder's fixture can give any name.

#include "exports/export_fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using NamedFunctions = Exporting;

TEST_F(NamedFunctions, AProbesOverviewShowsAllThatAreHighByCpuTime) {
  use_probe_backend();
  const auto add_function = [&](const char* name, std::uint64_t latency, std::uint64_t cpu_ns) {
    const std::uint64_t ip = function(name);
    add({.ip = ip,
         .addr = kIndex,
         .weight = latency,
         .data_src = latency != 0 ? kLoadFromRam : kStoreToL1});
    add({.ip = ip, .period = cpu_ns}, 1, 1);
  };
  for (const char* name : {"walk_a", "walk_b", "walk_c", "walk_d"}) {
    add_function(name, 300, 20);
  }
  add_function("fill", 0, 19);
  add_function("rare", 0, 1);
  const std::string screen = output("");
  const std::size_t ticks = screen.find("Top code by CPU time");
  EXPECT_THAT(screen.substr(0, ticks),
              ContainsRegex(" 0.0% +16.7% [^\n]* fill [^\n]*\n[^\n]*\\(1 more\\)"));
  EXPECT_THAT(screen.substr(ticks),
              ContainsRegex("19.0% [^\n]* fill [^\n]*\n +1.0% [^\n]*\\(1 more\\)"));
  EXPECT_THAT(output("--limit 4"), Not(HasSubstr("fill")));
}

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
