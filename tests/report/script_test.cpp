#include <algorithm>
#include <numeric>
#include <random>

#include "memprof/base/text.h"
#include "report/report_fixture.h"

namespace memprof::test {
namespace {

using Script = Reporting;

TEST_F(Script, GivesEachSampleALineInEveryFormat) {
  builder.comm(1, {kPid, kPid, "a\tb"});
  add({.ip = 0x10,
       .time = 2'000'000'005,
       .addr = 0x2008,
       .cpu = 1,
       .weight = 40,
       .data_src = kLoadFromL2});
  EXPECT_EQ(run("script", "").out,
            "2.000000005\tcpu/mem-loads,ldlat=30/P\t40\t0x10\ta\\x09b\t100\t100\t1\tLOAD\tL2 hit\t"
            "in no known mapping\t[unknown]\t0x2008\tin no known mapping\t[unknown]\t"
            "in no known mapping\n");
  EXPECT_THAT(run("script", "--format json").out,
              testing::StartsWith(
                  R"({"time":"2.000000005","event":"cpu/mem-loads,ldlat=30/P","weight":40,)"));
  EXPECT_THAT(split(run("script", "--format csv").out, '\n'),
              testing::ElementsAre(testing::StartsWith("time,event,weight,ip,"),
                                   testing::StartsWith("2.000000005,\"cpu/")));
}

TEST_F(Script, IsInTimeOrderHoweverTheFileIsShuffled) {
  constexpr std::uint64_t kSamples = 12000;
  std::vector<std::uint64_t> order(kSamples);
  std::iota(order.begin(), order.end(), 1);
  std::mt19937_64 random(1);
  for (auto stretch = order.begin(); stretch != order.end(); stretch += 1000) {
    std::shuffle(stretch, stretch + 1000, random);
  }
  std::swap(order[6000], order.back());
  for (const std::uint64_t place : order) {
    add({.time = place, .weight = place});
  }
  const std::string listing = run("script", "--format csv").out;
  const auto lines = split(listing, '\n');
  ASSERT_EQ(lines.size(), kSamples + 1);
  for (std::uint64_t place = 1; place <= kSamples; ++place) {
    ASSERT_EQ(parse_unsigned(lines[place].substr(2, 9)), place);
  }
  EXPECT_EQ(std::ranges::count(run("script", "--limit 5000 --time 0.000000101,").out, '\n'), 5000);
}

}  // namespace
}  // namespace memprof::test
