#include <nlohmann/json.hpp>

#include "exports/export_fixture.h"
#include "memprof/base/text.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

class Sqlite : public Exporting {
 protected:
  void SetUp() override { SKIP_WITHOUT_TOOL("sqlite3"); }

  // Of the table `samples`, which is loaded from `script --format csv`.
  std::string query(const std::string& sql) {
    report("");  // writes the JIT map
    const Outcome script = run("script", "--format csv --symfs " + folder.path().string());
    folder.write("samples.csv", script.out);
    const Outcome outcome = run_program({"sqlite3", "-init", "/dev/null", "-batch",
                                         ":memory:", ".import --csv samples.csv samples", sql},
                                        folder.path());
    EXPECT_EQ(outcome.err, "");  // where it reports a row with too many or too few fields
    return outcome.out;
  }
};

TEST_F(Sqlite, TheSamplesLoadAndSumAsInTheReport) {
  add_small_program();
  EXPECT_EQ(query("select event, sym, mem, callers, count(*), sum(weight) from samples "
                  "group by sym order by sum(weight) desc"),
            "cpu/mem-loads,ldlat=30/P|find|RAM hit|walk <- main|3|1200\n"
            "cpu/mem-loads,ldlat=30/P|walk|L1 hit|main|4|120\n"
            "cpu/mem-stores/P|main|L1 hit||4|0\n");
}

TEST_F(Sqlite, TheWaitSumsAsInTheReport) {
  add_waiting_program();
  EXPECT_EQ(query("select sym, cause, sum(wait_ns), sum(cpu_ns) from samples where cpu_ns != '' "
                  "group by 1, 2 order by 3 desc"),
            "chase|ram|3000000|3000000\nscan|l3|1000000|1000000\ndivide||0|4000000\n");
  const auto rows = nlohmann::json::parse(output("--format json -s object"))["wait"]["rows"];
  const std::string sums =
      query("select object, sum(wait_ns) from samples where cause != '' group by 1");
  EXPECT_THAT(split(sums, '\n'), testing::UnorderedElementsAreArray(
                                     members_of({rows.at(0), rows.at(1)}, "object,wait_ns")));
}

TEST_F(Sqlite, AnyNameIsOneField) {
  add_hostile_names();
  EXPECT_EQ(query("select count(*), sum(sym = comm), sum(weight) from samples"), "6|6|300\n");
  EXPECT_EQ(query("select sym from samples where tid = '102'"),
            std::string(kHostileNames[1]) + '\n');
}

}  // namespace
}  // namespace memprof::test
