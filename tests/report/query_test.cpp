#include "memprof/query/query.h"

#include "memprof/views/page.h"
#include "report/report_fixture.h"

namespace memprof::test {
namespace {

class Passes : public Reporting {
 protected:
  void SetUp() override {
    for (std::uint64_t index = 1; index <= 100; ++index) {
      add({.ip = 0x10,
           .time = index,
           .addr = 64 * index,
           .weight = index,
           .data_src = kLoadFromL2});
    }
  }

  // How often `work` reads the samples. The file is one block, so progress is told once a pass.
  int passes_of(const query::Filter& filter, const std::function<void(query::Query&)>& work) {
    int passes = 0;
    access::Profile profile(builder.write(folder / "perf.data"),
                            [&](std::string_view step, std::uint64_t, std::uint64_t) {
                              passes += step == "reading samples" ? 1 : 0;
                            });
    query::Analysis analysis(profile, {}, 2);
    query::Query query(analysis, filter);
    work(query);
    return passes;
  }
};

struct Weights {
  std::uint64_t sum = 0;

  void add(query::KeyReader& /*reader*/, access::Batch batch) {
    for (const access::Access& access : batch) {
      sum += access.weight;
    }
  }
  void merge(const Weights& other) { sum += other.sum; }
};

TEST_F(Passes, CollectorsShareOneAndThoseThatTheyAddShareTheNext) {
  std::vector<std::uint64_t> sums;
  const auto make = [] { return Weights(); };
  const int passes = passes_of({}, [&](query::Query& query) {
    for (int view = 0; view < 3; ++view) {
      query.collect({}, make, [&](Weights first) {
        query.collect({}, make, [&, first](Weights next) { sums.push_back(first.sum + next.sum); });
      });
    }
    query.run();
  });
  EXPECT_EQ(passes, 2);
  EXPECT_THAT(sums, testing::ElementsAre(10100, 10100, 10100));
}

TEST_F(Passes, ThePageTakesThreeAndARelativeTimeOneMore) {
  const auto page = [](query::Query& query) { views::make_page(query, {}); };
  EXPECT_EQ(passes_of({}, page), 3);
  EXPECT_EQ(passes_of({.times = query::parse_time_ranges("10%-90%")}, page), 4);
}

TEST_F(Passes, AFilterWhoseValuesWereAllMetNeedsNoSearchForThem) {
  const auto passes_for = [&](std::string_view condition) {
    return passes_of({.conditions = {query::parse_condition(condition)}}, [](query::Query& query) {
      views::make_report(query, {});
      query.unmatched_values();
    });
  };
  EXPECT_EQ(passes_for("mem=L2 hit"), 1);
  EXPECT_EQ(passes_for("mem=L3 hit"), 2);
}

}  // namespace
}  // namespace memprof::test
