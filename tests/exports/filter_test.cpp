// The page's filter, and the tables, flame graph and source that follow it. The answers are those
// of `report --where`.

#include <map>
#include <random>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "exports/in_browser.h"
#include "memprof/base/text.h"
#include "support/host_checks.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Filtering : public InBrowser {
 protected:
  // Clicks a name that is in view, and from then on gives report the same filter.
  void choose(const std::string& key, const std::string& name) {
    const int index = key == "object" ? 0 : key == "field" ? 1 : 2;
    js(fmt::format(R"([...document.querySelectorAll('main [data-choice^="{},"]')]
                        .find(name => name.textContent === '{}' && name.closest('section')?.offsetHeight)
                        .click())",
                   index, name));
    where_[key] = name;
  }

  void remove_filters() {
    js("for (let chip; chip = document.querySelector('.filter button');) chip.click()");
    where_.clear();
  }

  // Of the recording that open() wrote.
  std::string filtered_report(const std::vector<std::string>& options) {
    std::vector<std::string> arguments{"report", "-i", folder / "perf.data", "--symfs",
                                       folder.path().string()};
    for (const auto& [key, name] : where_) {
      arguments.insert(arguments.end(), {"--where", fmt::format("{}={}", key, name)});
    }
    arguments.insert(arguments.end(), options.begin(), options.end());
    const Outcome outcome = run_here(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  // Each row has the words of report's own line for that name. The samples of the lines that the
  // page has no row for are in its "other" row. Gives those.
  std::uint64_t expect_table_of_report(const std::string& key) {
    SCOPED_TRACE(fmt::format("{} where {}", key, where_));
    std::map<std::string, std::string> lines;
    const std::string text = filtered_report({"-s", key, "--limit", "0", "--no-callers"});
    for (const std::string_view line : split(text, '\n')) {
      lines.emplace(trim(line.substr(line.rfind("  ") + 1)), fmt::format(" {} ", line));
    }
    const auto json = nlohmann::json::parse(filtered_report({"-s", key, "--format", "json"}));
    std::uint64_t samples = json.at("tables").at(0).at("samples");
    std::uint64_t others = 0;
    const auto rows = nlohmann::json::parse(js(fmt::format(
        R"([...document.querySelector('#filtered th[data-key={}]').closest('table').tBodies]
             .map(body => [...body.rows[0].cells]).map(cells => ({{
               thin: cells[0].matches('.thin *'),
               texts: cells.map(cell => cell.textContent), samples: +cells.at(-1).dataset.n}})))",
        key)));
    EXPECT_FALSE(rows.empty());
    for (const auto& row : rows) {
      const std::vector<std::string> texts = row.at("texts");
      samples -= row.at("samples").get<std::uint64_t>();
      if (texts[0].starts_with("(other ")) {
        others = row.at("samples");
        continue;
      }
      const std::string& line = lines[texts[0]];
      EXPECT_EQ(row.at("thin"), line.starts_with(" *")) << line;
      std::size_t at = 0;
      for (const std::string& cell : std::span(texts).subspan(1)) {
        if (!cell.empty()) {
          at = line.find(fmt::format(" {} ", cell), at) + 1;
          EXPECT_NE(at, 0U) << row << " is not\n" << line;
        }
      }
    }
    EXPECT_EQ(samples, 0U);
    return others;
  }

  // "main 4000000" for each box in view, row by row.
  std::string boxes(const std::string& kind = "") {
    return js(fmt::format(R"([...document.querySelectorAll('.boxes button{}')]
                               .map(box => box.textContent + ' ' + box.dataset.n).join())",
                          kind));
  }

  // Each function's box has the weight of the folded stacks that start with its path.
  void expect_flames_of_report() {
    std::map<std::string, std::uint64_t> weights;
    const std::string folded = filtered_report({"--format", "folded", "-s", "sym"});
    for (const std::string_view line : split(folded, '\n')) {
      const std::string stack = fmt::format("all;{};", line.substr(0, line.rfind(' ')));
      for (std::size_t end = 0; (end = stack.find(';', end + 1)) != std::string::npos;) {
        weights[stack.substr(0, end)] += parse_unsigned(line.substr(line.rfind(' ') + 1)).value();
      }
    }
    const auto drawn = nlohmann::json::parse(js(R"((() => {
      const left = box => parseFloat(box.style.left);
      const rows = [];
      return [...document.querySelectorAll('.boxes .code')].map(box => {
        if (rows.at(-1)?.at(0).box.style.top !== box.style.top) rows.push([]);
        const caller = rows.at(-2)?.findLast(above => left(above.box) <= left(box) + 0.01);
        const path = caller ? caller.path + ';' + box.textContent : box.textContent;
        rows.at(-1).push({box, path});
        return [path, +box.dataset.n];
      });
    })())"));
    EXPECT_GT(drawn.size(), 1U);
    for (const auto& box : drawn) {
      EXPECT_EQ(box.at(1), weights[box.at(0)]) << box.at(0);
    }
  }

 private:
  std::map<std::string, std::string> where_;
};

TEST_F(Filtering, TheKeyboardSetsAndRemovesItAndTheRestStepsAside) {
  add_waiting_program();
  // 12.5 ms is a half, which JavaScript would round the other way.
  add_called({.ip = function("divide"), .period = 8'500'000, .data_src = abi::DataSource().pack()},
             {}, 1, 1);
  open();
  const std::string sections_in_view =
      "[...document.querySelectorAll('h2')].filter(h => h.offsetHeight).map(h => h.textContent)"
      ".join()";
  const std::string all_sections = js(sections_in_view);
  EXPECT_EQ(boxes(".code"), "all 4000000,main 4000000,chase 3000000,scan 1000000");

  focus("Where it waits", "[data-choice]");
  browser->press("Enter");
  EXPECT_EQ(js("document.activeElement.ariaLabel"), "Remove the filter on function chase");
  EXPECT_EQ(js(sections_in_view), "Wait under the filter,Flame graph");
  EXPECT_THAT(js("document.querySelector('header').innerText"),
              testing::StartsWith("Before the filter:"));
  EXPECT_EQ(js("document.querySelector('#filtered .verdict').textContent"),
            "3.0 ms of wait in 3.0 ms of CPU time: 75.0% of the wait before the filter.");
  EXPECT_EQ(boxes(".code"), "all 3000000,main 3000000,chase 3000000");
  browser->press("Enter");
  EXPECT_EQ(js(sections_in_view), all_sections);
  EXPECT_EQ(js("document.activeElement.textContent"), "chase");

  js("document.querySelector('.boxes [tabindex=\"0\"]').focus()");
  for (const char* const key : {"ArrowDown", "ArrowDown", "ArrowRight", "Enter"}) {
    browser->press(key);
  }
  EXPECT_EQ(boxes(".code"), "all 4000000,main 4000000,scan 1000000");
  EXPECT_EQ(js("document.activeElement.style.width"), "100%");
  EXPECT_EQ(readout("Wait by call path"), "1.0 ms, 25.0% of the wait: scan");
  EXPECT_THAT(boxes(".data"), AllOf(HasSubstr("log"), Not(HasSubstr("index"))));
  js("document.querySelector('.boxes .caller').click()");
  EXPECT_THAT(boxes(".code"), HasSubstr("chase"));

  for (const char* const name : {"chase", "scan"}) {
    choose("sym", name);
    expect_table_of_report("object");
    expect_table_of_report("mem");
    expect_flames_of_report();
    remove_filters();
  }
  choose("sym", "divide");
  expect_table_of_report("mem");
  EXPECT_THAT(js("block('Wait by level').textContent"), HasSubstr("12 ms"));
  EXPECT_EQ(js("document.querySelector('.boxes').textContent"), "No wait under this filter.");
  EXPECT_THAT(browser->errors(), testing::IsEmpty());
}

TEST_F(Filtering, NumbersStayExactWhenNamesAndCallsAreCut) {
  // The first two are one function to --where, and the second is too cold to be listed for itself.
  std::vector<std::uint64_t> code{function("walk(int)")};
  const std::uint64_t clone = function("walk(int) [clone .cold]");
  while (code.size() < 400) {
    code.push_back(function(fmt::format("f{}", code.size())));
  }
  constexpr std::uint64_t kFiles = 250;
  for (std::uint64_t file = 1; file <= kFiles; ++file) {
    map_data(kLog + file * kFileBytes, fmt::format("/data/{}", file));
  }
  std::mt19937_64 random(1);
  // One in eight is the first, so that it is sure to be listed.
  const auto among = [&](std::uint64_t count) { return random() % 8 == 0 ? 0 : random() % count; };
  for (int sample = 0; sample < 40'000; ++sample) {
    add_called({.ip = code[among(code.size())],
                .addr = kLog + (1 + among(kFiles)) * kFileBytes,
                .period = 1 + random() % 50,
                .weight = 1 + random() % 900,
                .data_src = random() % 2 == 0 ? kLoadFromL1 : kLoadFromRam},
               {code[among(40)], code[among(4)]});
  }
  add({.ip = clone, .addr = kLog + kFileBytes, .period = 1, .weight = 1, .data_src = kLoadFromL1});
  open();
  EXPECT_LT(read_file(folder / "report.html").size(), 5'000'000U);
  EXPECT_THAT(boxes(".remainder"), HasSubstr("(smaller calls)"));
  expect_flames_of_report();

  choose("sym", "walk(int)");
  EXPECT_EQ(names_in("Sampled loads by function"), "walk(int) walk(int) [clone .cold]");
  EXPECT_EQ(expect_table_of_report("sym"), 0U);
  EXPECT_GT(expect_table_of_report("object"), 0U);
  expect_flames_of_report();

  const std::string object =
      js("block('Sampled loads by object').querySelector('[data-choice]').textContent");
  choose("object", object);
  EXPECT_EQ(js("document.querySelectorAll('.filter button').length"), "2");
  expect_table_of_report("mem");
  remove_filters();
  choose("object", object);
  EXPECT_GT(expect_table_of_report("sym"), 0U);
  expect_flames_of_report();
  EXPECT_THAT(browser->errors(), testing::IsEmpty());
}

TEST_F(Filtering, SourceStaysTextAndItsLinesFollowAField) {
  SKIP_IF(!kHasDecoder, kArchitecture);
  SKIP_WITHOUT_TOOL("cc");
  ASSERT_NO_FATAL_FAILURE(add_compiled_program());
  open();
  const std::string listing = "document.querySelector('.source').innerText";
  // "3 12.5%" for each line that has a cost.
  const auto lines_on_page = [&] {
    return js(
        R"([...document.querySelectorAll('.source .line')].filter(row => row.cells[0].textContent)
                   .map(row => row.cells[1].textContent + ' ' + row.cells[0].textContent).join())");
  };
  const auto lines_of_report = [&] {
    std::map<std::uint64_t, std::string> lines;
    const auto json = nlohmann::json::parse(filtered_report({"-s", "srcline", "--format", "json"}));
    const auto& table = json.at("tables").at(0);
    for (const auto& row : table.at("rows")) {
      const double share = row.at("weight").get<double>() / table.at("weight").get<double>();
      const std::string line = row.at("srcline");
      const std::uint64_t number = parse_unsigned(line.substr(line.find(':') + 1)).value();
      lines[number] = fmt::format("{} {:.1f}%", number, 100 * share);
    }
    return fmt::to_string(fmt::join(std::views::values(lines), ","));
  };

  EXPECT_THAT(js(listing), AllOf(HasSubstr("the first step"), HasSubstr("Entry::key in table"),
                                 HasSubstr("colder lines"), Not(HasSubstr("the last step"))));
  choose("field", "Entry::value");
  EXPECT_THAT(js(listing), AllOf(HasSubstr("the last step"), Not(HasSubstr("Entry::key"))));
  for (const std::string_view text : kHostileNames) {
    EXPECT_THAT(js(listing), HasSubstr(printable(text)));
  }
  EXPECT_EQ(js("[window.taken, document.querySelectorAll('script, style, img').length]"),
            "[null,2]");
  EXPECT_EQ(lines_on_page(), lines_of_report());
  expect_table_of_report("object");

  remove_filters();
  choose("field", "Entry::key");
  EXPECT_EQ(lines_on_page(), lines_of_report());
  remove_filters();
  // This table's name for it also says where it is defined.
  js("block('Top data').querySelector('[data-choice]').click()");
  EXPECT_EQ(names_in("Sampled loads by field"), "Entry::key Entry::value");
  js("document.querySelector('.source .more').click()");
  EXPECT_THAT(js(listing), HasSubstr("the last step"));
  EXPECT_THAT(browser->errors(), testing::IsEmpty());
}

}  // namespace
}  // namespace memprof::test
