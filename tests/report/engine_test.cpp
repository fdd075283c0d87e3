// Holds the parallel engine equal to one that sorts every record and replays it.

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <numeric>
#include <sstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "memprof/query/histogram.h"
#include "memprof/render/render.h"
#include "memprof/views/report.h"
#include "report/report_fixture.h"
#include "timeline/random_history.h"

namespace memprof::test {
namespace {

constexpr const char* kKeys = "comm,dso,dso_daddr,pid";

using Latencies = std::vector<std::pair<std::uint64_t, std::uint64_t>>;  // each with its period
using LatenciesByRow = std::map<std::string, Latencies>;

abi::Sample random_sample(std::mt19937_64& random) {
  constexpr auto kSources = std::to_array({kLoadFromL1, kLoadFromL3, kLoadFromRam});
  const auto address = [&] { return kHistoryBase + random() % (kHistoryPages * 4096); };
  return {.ip = address(),
          .pid = static_cast<std::uint32_t>(1 + random() % kHistoryTasks),
          .tid = static_cast<std::uint32_t>(1 + random() % kHistoryTasks),
          .time = 1 + random() % kHistoryLength,
          .addr = address(),
          .period = random() % 5 == 0 ? 1 + random() % 100000 : 1000,
          .weight = 1 + random() % (std::uint64_t{2} << random() % 20),
          .data_src = kSources.at(random() % kSources.size())};
}

void add_change(RecordingBuilder& builder, const timeline::Change& change) {
  if (const auto* mmap = std::get_if<abi::MmapRecord>(&change.record)) {
    builder.mmap(change.time, *mmap);
  } else if (const auto* comm = std::get_if<abi::CommRecord>(&change.record)) {
    builder.comm(change.time, *comm);
  } else {
    builder.fork(std::get<abi::TaskRecord>(change.record));
  }
}

LatenciesByRow replayed(const std::vector<timeline::Change>& changes,
                        std::vector<abi::Sample> samples) {
  std::ranges::sort(samples, {}, &abi::Sample::time);
  NaiveMachine machine(changes);
  LatenciesByRow rows;
  for (const abi::Sample& sample : samples) {
    machine.advance_to(sample.time);
    const auto file_at = [&](std::uint64_t address) {
      const auto page = machine.page_at(sample.pid, address);
      return page ? page->path.substr(page->path.rfind('/') + 1) : "[unknown]";
    };
    rows[fmt::format("{}|{}|{}|{}", machine.name_of(sample.tid).value_or("null"),
                     file_at(sample.ip), file_at(sample.addr), sample.pid)]
        .emplace_back(sample.weight, sample.period);
  }
  return rows;
}

std::string reported(const std::string& path, const views::ReportOptions& options, unsigned workers,
                     std::size_t block_size) {
  access::Profile profile(path, {}, block_size);
  query::Analysis analysis(profile, {}, workers);
  query::Query query(analysis, {});
  std::ostringstream out;
  render::write_document(
      out, views::make_report(query, options),
      options.audience == table::Audience::kPeople ? render::Format::kText : render::Format::kJson,
      {});
  return out.str();
}

void expect_figures(const nlohmann::json& row, Latencies latencies) {
  std::ranges::sort(latencies);
  std::uint64_t weight = 0;
  std::uint64_t scaled = 0;
  std::vector<std::uint64_t> events_so_far;
  for (const auto& [latency, period] : latencies) {
    weight += latency;
    scaled += latency * period;
    events_so_far.push_back(period + (events_so_far.empty() ? 0 : events_so_far.back()));
  }
  const std::uint64_t events = events_so_far.back();
  EXPECT_EQ(row["samples"], latencies.size());
  EXPECT_EQ(row["weight"], weight);
  EXPECT_NEAR(row["mean_latency"].get<double>(),
              static_cast<double>(scaled) / static_cast<double>(events), 0.051);
  for (const std::size_t percent : {50, 99}) {
    const auto place = std::ranges::lower_bound(events_so_far, (events * percent + 99) / 100) -
                       events_so_far.begin();
    const auto exact = static_cast<double>(latencies[place].first);
    EXPECT_NEAR(row[fmt::format("p{}_latency", percent)].get<double>(), exact, 0.05 * exact);
  }
}

class Engine : public Reporting, public testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    std::mt19937_64 random(GetParam());
    changes = random_changes(random);
    for (const timeline::Change& change : changes) {
      for (std::uint64_t left = random() % 16; left > 0; --left) {
        builder.sample(samples.emplace_back(random_sample(random)));
      }
      add_change(builder, change);
    }
    path = builder.write(folder / "random.data");
    block_size = 8 + random() % 3000;
  }

  std::vector<timeline::Change> changes;
  std::vector<abi::Sample> samples;
  std::string path;
  std::size_t block_size = 0;
};

TEST_P(Engine, AgreesWithReplayForAnyWorkersAndBlocks) {
  const views::ReportOptions options{.keys = query::parse_sort_keys(kKeys)};
  const std::string output = reported(path, options, 1, 1 << 18);
  const nlohmann::json rows = nlohmann::json::parse(output)["tables"][0]["rows"];
  const LatenciesByRow expected = replayed(changes, samples);
  ASSERT_EQ(rows.size(), expected.size());
  const Rows keys = members_of(rows, kKeys);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    ASSERT_TRUE(expected.contains(keys[row])) << keys[row];
    expect_figures(rows[row], expected.at(keys[row]));
  }
  EXPECT_EQ(reported(path, options, 2 + GetParam() % 4, block_size), output);
  EXPECT_EQ(reported(path, {.audience = table::Audience::kPeople}, 3, block_size),
            reported(path, {.audience = table::Audience::kPeople}, 1, 1 << 18));
}

TEST_P(Engine, LatencySharesAreOfLatencyTimesPeriod) {
  std::map<std::string, double> amounts;
  double all = 0;
  for (const abi::Sample& sample : samples) {
    amounts[std::to_string(sample.pid)] += static_cast<double>(sample.weight * sample.period);
    all += static_cast<double>(sample.weight * sample.period);
  }
  const nlohmann::json rows = nlohmann::json::parse(
      reported(path, {.keys = query::parse_sort_keys("pid")}, 4, block_size))["tables"][0]["rows"];
  ASSERT_EQ(rows.size(), amounts.size());
  for (const nlohmann::json& row : rows) {
    EXPECT_NEAR(row["latency_share"].get<double>(), amounts.at(row["pid"]) / all, 1e-6);
  }
}

TEST_P(Engine, RowsAndRemainderAddUp) {
  const views::ReportOptions options{.keys = query::parse_sort_keys("mem,dcacheline"),
                                     .limit = GetParam() + 1,
                                     .percent_limit = GetParam() % 3};
  const nlohmann::json table =
      nlohmann::json::parse(reported(path, options, 2, block_size))["tables"][0];
  for (const char* figure : {"samples", "weight"}) {
    std::uint64_t sum = 0;
    for (const nlohmann::json& row : table["rows"]) {
      sum += row[figure].get<std::uint64_t>();
    }
    EXPECT_EQ(sum, table[figure]);
  }
  EXPECT_EQ(table["samples"], samples.size());
}

INSTANTIATE_TEST_SUITE_P(Seeds, Engine, testing::Range(0, 12));

// Rows with many samples keep their latencies in another way than rows with few.
TEST_F(Reporting, PercentilesOfLargeRowsSurviveAMerge) {
  std::mt19937_64 random(1);
  LatenciesByRow expected;
  for (int index = 0; index < 20000; ++index) {
    abi::Sample sample = random_sample(random);
    sample.pid = static_cast<std::uint32_t>(std::bit_width(random() % 256));
    builder.sample(sample);
    expected[std::to_string(sample.pid)].emplace_back(sample.weight, sample.period);
  }
  const std::string path = builder.write(folder / "large.data");
  const views::ReportOptions options{.keys = query::parse_sort_keys("pid")};
  const std::string output = reported(path, options, 3, 4096);
  const nlohmann::json rows = nlohmann::json::parse(output)["tables"][0]["rows"];
  ASSERT_EQ(rows.size(), expected.size());
  for (const nlohmann::json& row : rows) {
    expect_figures(row, expected.at(row["pid"]));
  }
  EXPECT_EQ(reported(path, options, 1, 1 << 18), output);
}

TEST(HistogramStore, GivesEachRowItsSamplesWhetherListedOrCounted) {
  constexpr auto kRows = std::to_array<std::uint32_t>({0, 1, (1 << 18) - 1, 1 << 18, 600'000});
  constexpr auto kOccurrences =
      std::to_array<std::uint64_t>({0, 1, 1000, (1ULL << 31) - 1, 1ULL << 31, 900'000'000'000});
  std::mt19937_64 random(1);
  query::HistogramStore store;
  std::array<query::Distribution, kRows.size()> expected;
  for (int index = 0; index < 5000; ++index) {
    const std::size_t place = random() % kRows.size();
    const query::HistogramStore::Entry entry{
        .row = kRows.at(place),
        .bin = query::bin_of(static_cast<access::Level>(random() % access::kLevelCount),
                             random() % 2 == 0 ? random() % 50 : random() >> random() % 64),
        .is_among_first = place % 2 == 0 || random() % 2 == 0,
        .occurrences = kOccurrences.at(random() % kOccurrences.size())};
    const std::vector entries(1 + random() % 3, entry);
    store.add(entries);
    expected.at(place).add(entry.bin, entries.size(), entries.size() * entry.occurrences);
  }
  std::vector places(kRows.back() + 1, query::HistogramStore::kNoPlace);
  for (std::uint32_t place = 1; place < kRows.size(); ++place) {
    places[kRows.at(place)] = place;
  }
  expected[0] = {};  // it is not asked for
  std::array<query::RowHistogram, kRows.size()> histograms;
  store.collect(places, histograms);
  for (std::size_t place = 0; place < kRows.size(); ++place) {
    const query::Distribution found = histograms.at(place).distribution();
    EXPECT_EQ(found.level_samples, expected.at(place).level_samples);
    EXPECT_EQ(found.levels, expected.at(place).levels);
    EXPECT_EQ(found.buckets, expected.at(place).buckets);
    EXPECT_EQ(found.measured_samples, expected.at(place).measured_samples);
  }
}

TEST(Distribution, EveryLatencyIsKeptWithinFivePercent) {
  for (std::uint64_t latency = 1; latency < std::uint64_t{1} << 32; latency += 1 + latency / 5000) {
    query::Distribution distribution;
    distribution.add(query::bin_of(access::Level::kL1, latency), 1, 1);
    const std::uint64_t kept = *distribution.percentile(50);
    ASSERT_LE(20 * (std::max(kept, latency) - std::min(kept, latency)), latency);
  }
}

}  // namespace
}  // namespace memprof::test
