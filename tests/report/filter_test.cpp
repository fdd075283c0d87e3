#include "memprof/query/filter.h"

#include <nlohmann/json.hpp>

#include "report/report_fixture.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;

class Filters : public Reporting {
 protected:
  // Ten samples, one a second, that their weights tell apart.
  void SetUp() override {
    builder.events = {memory_event("ibs_op//", 0, 1)};
    builder.settings.backend = "amd-ibs";
    builder.comm(1, {0, 0, "a-name-of-15-ch"});
    builder.mmap(1, {.pid = 1,
                     .start = 0x1000,
                     .length = 0x1000,
                     .prot = abi::kProtExecute,
                     .path = "/lib/one.so"});
    for (std::uint32_t index = 0; index < 10; ++index) {
      add({.ip = 0x1000,
           .pid = index % 2,
           .tid = index % 5,
           .time = (10 + index) * 1'000'000'000ULL,
           .cpu = index % 3,
           .weight = 10 - index,
           .data_src = index < 8 ? kLoadFromL1 : kStoreToL1});
    }
  }

  std::string kept(const std::string& options) {
    std::string indices;
    for (const std::string& weight : rows("-s local_weight " + options, "weight")) {
      indices += std::to_string(10 - std::stoi(weight));
    }
    return indices;
  }
};

TEST_F(Filters, EachKeepsWhatItNames) {
  EXPECT_EQ(kept("-t store"), "89");
  EXPECT_EQ(kept("-t load,store"), "0123456789");
  EXPECT_EQ(kept("--pid 0"), "02468");
  EXPECT_EQ(kept("--tid 1,4"), "1469");
  EXPECT_EQ(kept("--tid 1 --tid 4"), "1469");
  EXPECT_EQ(kept("-C 1-2"), "124578");
  EXPECT_EQ(kept("--comms a-name-of-15-characters-or-more"), "05");
  EXPECT_EQ(kept("--dsos one.so"), "13579");
  EXPECT_EQ(kept("--dsos /lib/one.so -C 0 -t load"), "3");
}

TEST_F(Filters, TimeInSecondsOrParts) {
  EXPECT_EQ(kept("--time 12,14.0"), "234");
  EXPECT_EQ(kept("--time 12.000000001,"), "3456789");
  EXPECT_EQ(kept("--time ,11"), "01");
  EXPECT_EQ(kept("--time 50%-100%"), "56789");
  EXPECT_EQ(kept("--time 50%/1"), "01234");
  EXPECT_EQ(kept("--time 0%-10%,10%/10"), "09");
  for (const char* bad : {"5,4", "abc", "50%-40%", "10%/11", "10%/0", "1.0000000001,", "0x5,"}) {
    EXPECT_EQ(run("report", std::string("--time ") + bad).status, 2) << bad;
  }
}

TEST_F(Filters, WhatTheyRemoveIsCounted) {
  EXPECT_EQ(json("-t store")["counts"]["filtered"], 8);
  EXPECT_THAT(text("--pid 77"), testing::HasSubstr("No sample passes the filters"));
}

TEST_F(Filters, AThreadOrBinaryThatNoSampleHasIsWarnedOf) {
  EXPECT_THAT(run("script", "--dsos one").err,
              testing::HasSubstr("binary called 'one'; did you mean 'one.so'?"));
  EXPECT_THAT(run("c2c", "--comms a-name-of-15").err,
              testing::HasSubstr("did you mean 'a-name-of-15-ch'?"));
  EXPECT_EQ(run("report", "-s pid --dsos /lib/one.so --comms a-name-of-15-characters").err, "");
}

TEST(FunctionNames, MayBeTypedAsPeopleThinkOfThem) {
  const std::string_view function = "long ns::scale<int>(int, other::Type) [clone .isra.0]";
  for (const char* typed :
       {"ns::scale", "ns::scale<int>", "long ns::scale<int>", "ns::scale<int>(int, other::Type)",
        "long ns::scale<int>(int, other::Type) [clone .isra.0]"}) {
    EXPECT_TRUE(query::is_function_called(function, typed)) << typed;
  }
  for (const char* typed : {"long", "scale<int>", "ns::sca", "other::Type", "[clone .isra.0]"}) {
    EXPECT_FALSE(query::is_function_called(function, typed)) << typed;
  }
  EXPECT_FALSE(query::is_function_called("in walk", "walk"));
  EXPECT_TRUE(query::is_function_called("app::add::<fn() -> Vec<u8>>", "app::add"));
  EXPECT_FALSE(query::is_function_called("Tree<int>::find(int)", "Tree"));
}

TEST(SplitNames, LeavesTheCommasOfACppNameAlone) {
  EXPECT_THAT(
      query::split_names("main,map<int, long>::at(int,char),operator<(A, B),a->b,last"),
      ElementsAre("main", "map<int, long>::at(int, char)", "operator<(A, B)", "a->b", "last"));
}

}  // namespace
}  // namespace memprof::test
