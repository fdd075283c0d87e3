// The addresses that a burst predicts are the ones that real programs then use: see step_check.cpp.

#include <cstdlib>

#include <gmock/gmock.h>

#include "support/memprof.h"
#include "support/skip.h"

namespace memprof::runahead {
namespace {

// `before` is shell text that comes before the command, such as the start of a pipeline.
void expect_agreement(const std::string& program, const std::string& arguments,
                      const std::string& before = "") {
  SKIP_WITHOUT_TOOL(program);
  const test::Outcome outcome = test::run_program(
      {"sh", "-c",
       before +
           " STEP_CHECK_STEPS=${STEP_CHECK_STEPS:-15000} LD_PRELOAD='" STEP_CHECK_LIBRARY "' '" +
           program + "' " + arguments + " >/dev/null"});
  EXPECT_THAT(outcome.err, testing::ContainsRegex("^agreed: .* steps, [0-9]{3,} addresses"));
  testing::Test::RecordProperty("verdict", outcome.err);
}

void expect_agreement_in_libc(const std::string& hidden_features) {
  expect_agreement(test::program_path("libc_tour"), "60",
                   "GLIBC_TUNABLES=glibc.cpu.hwcaps=" + hidden_features);
}

TEST(SteppedAhead, LibcAtItsWidest) { expect_agreement_in_libc(""); }

TEST(SteppedAhead, LibcWithAvx2) { expect_agreement_in_libc("-AVX512F,-AVX512VL,-AVX512BW,-RTM"); }

TEST(SteppedAhead, LibcWithSse) {
  expect_agreement_in_libc("-AVX512F,-AVX512VL,-AVX512BW,-AVX2,-AVX,-FMA,-AVX_Fast_Unaligned_Load");
}

TEST(SteppedAhead, Python) {
  expect_agreement("/usr/bin/python3",
                   "-c 'while True: sorted({str(i * .7): i for i in range(999)})'");
}

TEST(SteppedAhead, Perl) {
  expect_agreement("perl",
                   R"(-e 'while (++$i) { $h{$i % 9999} = sqrt($i) . "x"; "a$i" =~ /(\d)\1/ }')");
}

TEST(SteppedAhead, Sqlite) {
  expect_agreement("sqlite3",
                   ":memory: 'with recursive n(i) as (select 1 union all select i + 1 from n) "
                   "select count(distinct hex(i * 7919 % 99991)), avg(i) from n'");
}

TEST(SteppedAhead, Sort) {
  expect_agreement("sort", "--parallel=1 -g -S 1M", "seq 1 0.37 9999999 2>/dev/null |");
}

TEST(SteppedAhead, Zstd) {
  expect_agreement("zstd", "--single-thread --no-asyncio -9", "seq 999999999 2>/dev/null |");
}

}  // namespace
}  // namespace memprof::runahead
