#include <filesystem>

#include "record_fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class RebuiltProgram : public Record {
 protected:
  // Records `gather`, and then another program in its place. Gives memprof's comparison.
  Outcome compare(const std::string& record_option, const std::string& diff_option = "") const {
    return run_program({"bash", "-ec", R"(export XDG_CACHE_HOME=$PWD/cache
                        for program in "$2" "$3"; do
                          cp "$program" new && mv new app
                          "$0" record --backend timer $1 -- ./app 0.2 >/dev/null 2>&1
                        done
                        "$0" diff $4)",
                        memprof_path(), record_option, gather, program_path("chase"), diff_option},
                       folder.path());
  }
};

TEST_F(RebuiltProgram, KeepsItsNamesInADiff) {
  const Outcome outcome = compare("");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, Not(HasSubstr("rebuilt")));
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("better +gather"), ContainsRegex("worse +chase")));
}

TEST_F(RebuiltProgram, IsWarnedOfWhenNoCopyWasKept) {
  const Outcome outcome = compare("-N");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("perf.data.old"), HasSubstr("rebuilt")));
  EXPECT_THAT(outcome.out, Not(HasSubstr("gather")));
  EXPECT_FALSE(std::filesystem::exists(folder / "cache"));
}

TEST_F(RebuiltProgram, IsNotTakenForARegressionWhenItsNamesAreLost) {
  const Outcome outcome = compare("-N", "--fail-row-above=5");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("--fail-row-above cannot judge"));
}

}  // namespace
}  // namespace memprof::test
