// What the page holds, read from its source. browser_test.cpp has what it does.

#include "memprof/views/page.h"

#include <chrono>
#include <filesystem>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <tuple>

#include <fmt/format.h>

#include "exports/export_fixture.h"
#include "memprof/base/text.h"
#include "memprof/perfdata/stall_notes.h"
#include "memprof/render/render.h"
#include "support/host_checks.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::uint64_t sum_of(const std::vector<std::uint64_t>& values) {
  return std::accumulate(values.begin(), values.end(), std::uint64_t{0});
}

class Page : public Exporting {
 protected:
  // Of the first section.
  template <typename Picture>
  Picture picture() {
    access::Profile profile(builder.write(folder / "perf.data"), {}, 1 << 16);
    query::Analysis analysis(profile, {}, 3);
    query::Query query(analysis, {});
    const table::Page page = views::make_page(query, {});
    for (const auto& block : page.sections.at(0).blocks) {
      const auto* const figure = std::get_if<table::Figure>(&block);
      if (figure != nullptr && std::holds_alternative<Picture>(figure->picture)) {
        return std::get<Picture>(figure->picture);
      }
    }
    throw std::runtime_error("the page has no such picture");
  }
};

TEST_F(Page, ATicksLatencyMakesNoHistogram) {
  use_probe_backend();
  add_called({.ip = function("touch"),
              .addr = kIndex,
              .period = 1'000'000,
              .weight = 7,
              .data_src = abi::DataSource{.op = abi::kOpStore, .dtlb = abi::kTlbFault}.pack()},
             {}, 1, 1);
  EXPECT_THAT([&] { picture<table::Histogram>(); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("no such picture")));
}

TEST_F(Page, TheHistogramPutsEachLatencyInItsBinAndLevel) {
  add_small_program();
  const auto histogram = picture<table::Histogram>();
  Rows bars;
  for (const auto& [name, bins] : histogram.series) {
    for (std::size_t bin = 0; bin < bins.samples.size(); ++bin) {
      if (bins.samples[bin] != 0) {
        bars.push_back(fmt::format("{} {}-{}: {} {}", std::get<std::string>(name),
                                   histogram.bounds[bin], histogram.bounds[bin + 1],
                                   bins.samples[bin], bins.weights[bin]));
      }
    }
  }
  EXPECT_THAT(
      bars, ElementsAre("L1 hit 27-32: 4 120", "RAM hit 256-304: 2 600", "RAM hit 512-609: 1 600"));
}

TEST_F(Page, TheHeatMapPutsEachSampleAtItsObjectAddressAndTime) {
  add_small_program();
  const auto map = picture<table::HeatMap>();
  ASSERT_EQ(map.bands.size(), 2U);
  const table::HeatMap::Band& index = map.bands[0];
  EXPECT_DOUBLE_EQ(index.weight_share.value, 1200.0 / 1320);
  EXPECT_THAT(index.row_starts, ElementsAre(kIndex, kIndex + 4096));
  EXPECT_EQ(index.cells.samples.front(), 2U);
  EXPECT_EQ(index.cells.weights.back(), 600U);
  EXPECT_EQ(map.bands[1].cells.samples.at(kSecond / map.column_ns), 4U);
}

TEST_F(Page, RowsAreAsFineAsFitAndLoseNoSample) {
  add_random_samples(5000);
  const auto map = picture<table::HeatMap>();
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;
  for (const table::HeatMap::Band& band : map.bands) {
    EXPECT_EQ(band.row_bytes, kFileBytes / 32);
    EXPECT_EQ(band.cells.samples.size(), 32 * map.columns);
    samples += sum_of(band.cells.samples);
    weight += sum_of(band.cells.weights);
  }
  EXPECT_EQ(samples, 5000U);
  for (const auto& series : picture<table::Histogram>().series) {
    weight -= sum_of(series.bins.weights);
  }
  EXPECT_EQ(weight, 0U);
}

TEST_F(Page, SmallObjectsShareABand) {
  for (std::uint64_t file = 1; file <= 30; ++file) {
    map_data(kLog + file * kFileBytes, fmt::format("/data/{}", file));
    add({.time = file * kSecond, .addr = kLog + file * kFileBytes, .data_src = kLoadFromL1});
  }
  const auto map = picture<table::HeatMap>();
  EXPECT_EQ(std::get<table::Unnamed>(map.bands.back().object).hint, "20 other objects");
  EXPECT_EQ(sum_of(map.bands.back().cells.samples), 20U);
}

TEST_F(Page, OpensWithTheVerdictAndRanksOnlyByWait) {
  add_waiting_program();
  const std::string html = output("--format html");
  EXPECT_THAT(html, testing::ContainsRegex(
                        "</h1>\n<p class=\"verdict\">./app used 8[.0]* ms of CPU time, [^<]*</p>"));
  Rows headings;
  for (const std::string_view piece : split(html.substr(0, html.find("<script")), '<')) {
    if (piece.starts_with("h2>") || piece.starts_with("h3>")) {
      headings.emplace_back(piece.substr(3));
    }
  }
  EXPECT_THAT(headings,
              ElementsAre("Wait", "Where it waits", "Wait by level", "Wait by object",
                          "Addresses over time", "Wait by function",
                          "Wait by source line, function and object", "Source", "Flame graph",
                          "Wait by call path and data", "Struct layouts", "Contended lines",
                          "Sampled accesses", "Levels", "Latency", "Notes"));
  // By latency, each of these would be the other way round.
  for (const auto& [title, first, second] : {std::tuple("Where it waits", ">chase<", ">scan<"),
                                             {"Wait by function", ">chase<", ">scan<"},
                                             {"Wait by function", ">RAM<", ">L3<"},
                                             {"Wait by level", ">RAM hit<", ">L3 hit<"},
                                             {"Wait by object", "index", "log"}}) {
    const std::size_t start = html.find(title);
    const std::string table = html.substr(start, html.find("</table>", start) - start);
    ASSERT_THAT(table, HasSubstr(second)) << title;
    EXPECT_LT(table.find(first), table.find(second)) << title;
  }
}

TEST_F(Page, TheHeatMapHasTheWaitOfTicksAndTheCountOfAccesses) {
  add_waiting_program();
  const auto map = picture<table::HeatMap>();
  EXPECT_EQ(map.measure, "wait");
  ASSERT_EQ(map.bands.size(), 2U);
  EXPECT_THAT(map.bands[0].row_starts, ElementsAre(kIndex));
  EXPECT_DOUBLE_EQ(map.bands[0].weight_share.value, 0.75);
  EXPECT_EQ(sum_of(map.bands[0].cells.weights), 3'000'000U);
  EXPECT_EQ(sum_of(map.bands[0].cells.samples), 1U);
  EXPECT_EQ(sum_of(map.bands[1].cells.weights), 1'000'000U);
  EXPECT_EQ(sum_of(map.bands[1].cells.samples), 8U);
}

TEST_F(Page, TheHeatMapDrawsNoAddressThatOnlyNamesAnObject) {
  constexpr std::uint64_t kLoad = abi::DataSource{.op = abi::kOpLoad}.pack();
  use_timer_backend();
  const std::uint64_t chase = function("chase");
  const perfdata::StallEvidence next{.pid = kPid,
                                     .time = kSecond,
                                     .ip = chase,
                                     .address = kIndex + 4096,
                                     .data_src = kLoad,
                                     .flags = perfdata::StallEvidence::kNextOfChase};
  perfdata::encode_stall_notes(builder.records, {&next, 1});
  add({.ip = chase, .time = kSecond, .period = 1000, .data_src = kLoad}, 3);
  add({.ip = function("head"),
       .time = 2 * kSecond,
       .addr = kIndex,
       .period = 1000,
       .data_src = kLoad});
  const auto map = picture<table::HeatMap>();
  ASSERT_EQ(map.bands.size(), 1U);
  EXPECT_THAT(map.bands[0].row_starts, ElementsAre(kIndex));
  EXPECT_EQ(sum_of(map.bands[0].cells.weights), 1000U);
  EXPECT_DOUBLE_EQ(map.bands[0].weight_share.value, 1);
  EXPECT_THAT(output("--format html"), HasSubstr("of wait and 3 samples with no address"));
}

TEST_F(Page, SaysWhatTheSamplesCannotShow) {
  add({.ip = function("walk")}, 5);
  EXPECT_THAT(
      output("--format html"),
      AllOf(HasSubstr("These samples carry no cache level."),
            HasSubstr("<figcaption>These samples carry no latency."),
            HasSubstr("These samples have no data addresses."),
            HasSubstr("rests on fewer than 30 samples"), Not(HasSubstr("data-samples=\""))));
}

TEST_F(Page, FiltersAndKeysApply) {
  add_small_program();
  EXPECT_THAT(output("--format html --comms helper -s tid,snoop"),
              AllOf(HasSubstr("The filters keep only: threads named helper."),
                    HasSubstr("<h3>By TID and snoop</h3>"), HasSubstr("data-weights=\"120\""),
                    Not(HasSubstr("RAM hit"))));
  EXPECT_THAT(output("--format html --pid 7"), HasSubstr("No sample passes the filters"));
  EXPECT_THAT(output("--format html --limit 1"), HasSubstr("(1 more)"));
}

TEST_F(Page, NoNameBecomesMarkup) {
  add_hostile_names();
  const std::string html = output("--format html -s comm");
  EXPECT_THAT(html, AllOf(HasSubstr("&lt;/td&gt;&lt;/script&gt;"), HasSubstr("&quot;&gt;&lt;img"),
                          HasSubstr("&lt;!-- &amp;lt;"), HasSubstr(R"(bad \xff\xc3 bytes)"),
                          Not(HasSubstr("<script>")), Not(HasSubstr("<img"))));
  EXPECT_THAT(split(html, '\n'), testing::Each(testing::ResultOf(is_plain_ascii, true)));
}

TEST_F(Page, HasTheSourceOfHotFunctionsUnlessAskedNotTo) {
  SKIP_IF(!kHasDecoder, kArchitecture);
  SKIP_WITHOUT_TOOL("cc");
  ASSERT_NO_FATAL_FAILURE(add_compiled_program());
  const Outcome with = report("--format html");
  EXPECT_THAT(with.out, AllOf(HasSubstr(">    __asm__"), HasSubstr("the first step"),
                              HasSubstr("data-file=\"walk.c\""), Not(HasSubstr("never sampled")),
                              Not(HasSubstr("private"))));
  EXPECT_THAT(with.err, AllOf(HasSubstr("private/walk.c"), HasSubstr("--no-source")));

  const Outcome without = report("--format html --no-source");
  EXPECT_THAT(without.out, AllOf(HasSubstr("data-file=\"walk.c\""), Not(HasSubstr("first step"))));
  EXPECT_THAT(without.err, Not(HasSubstr("walk.c")));
  EXPECT_THAT(report("--no-source").err, HasSubstr("only to the format html"));

  std::filesystem::rename(folder / "private", folder / "moved");
  EXPECT_THAT(output("--format html"),
              AllOf(HasSubstr("walk.c could not be read"), Not(HasSubstr("private"))));
  std::filesystem::last_write_time(
      folder / "moved/walk.c",
      std::filesystem::last_write_time(folder / "app") + std::chrono::hours(1));
  EXPECT_THAT(output("--format html --source-dir " + (folder / "moved")),
              AllOf(HasSubstr("the first step"), HasSubstr("seems to have changed"),
                    Not(HasSubstr("moved/"))));
}

TEST_F(Page, CopiesNoFileThatIsNotNamedLikeSource) {
  SKIP_IF(!kHasDecoder, kArchitecture);
  SKIP_WITHOUT_TOOL("cc");
  ASSERT_NO_FATAL_FAILURE(add_compiled_program("passwords"));
  EXPECT_THAT(output("--format html"),
              AllOf(HasSubstr("The text of passwords is left out"), Not(HasSubstr("first step"))));
}

TEST_F(Page, CopiesNoFileThroughALinkThatIsNamedLikeSource) {
  SKIP_IF(!kHasDecoder, kArchitecture);
  SKIP_WITHOUT_TOOL("cc");
  ASSERT_NO_FATAL_FAILURE(add_compiled_program());
  std::filesystem::rename(folder / "private/walk.c", folder / "passwords");
  std::filesystem::create_symlink(folder / "passwords", folder / "private/walk.c");
  EXPECT_THAT(output("--format html"),
              AllOf(HasSubstr("The text of walk.c is left out"), Not(HasSubstr("first step"))));
}

// Each byte of these takes six in the page.
std::string page_of_quotes(table::Fit fit, std::size_t rows, std::size_t quotes) {
  table::Table names{.columns = {{"name", "Name", fit}}, .row_count = rows};
  names.row_at = [&](std::size_t /*index*/) { return table::Row{{std::string(quotes, '"')}}; };
  std::ostringstream out;
  render::parse_format("html", true).write_page(out, {.sections = {{.blocks = {names}}}});
  return out.str();
}

TEST(PageSize, NamesAreCutFirstAndThenRows) {
  const std::string of_names = page_of_quotes(table::Fit::kName, 210, 4000);
  EXPECT_LT(of_names.size(), 5'000'000U);
  EXPECT_EQ(of_names.find("Left out"), std::string::npos);

  const std::string of_words = page_of_quotes(table::Fit::kWhole, 1'000'000, 2000);
  EXPECT_LT(of_words.size(), 5'000'000U);
  EXPECT_NE(of_words.find("Left out to keep this page small: 999,750 rows"), std::string::npos);
}

TEST(PageSize, WhatFollowsTheFilterGoesIfNothingElseWillDo) {
  const table::SourceListing huge{.lines = {50'000, {"a.c", 1, std::string(60, '"')}}};
  std::ostringstream out;
  render::parse_format("html", true)
      .write_page(out, {.sections = {{.name = "Huge", .blocks = {huge}, .follows_filter = true}}});
  EXPECT_THAT(out.str(), AllOf(HasSubstr("Left out to keep this page small: the filter"),
                               Not(HasSubstr("Huge"))));
}

}  // namespace
}  // namespace memprof::test
