// What the page's tables and pictures do. filter_test.cpp has what follows its filter.

#include <fmt/format.h>

#include "exports/in_browser.h"
#include "memprof/base/text.h"
#include "types/fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

TEST_F(InBrowser, TablesSortFoldAndSearchByKeyboard) {
  // Function N has 15 - N samples and the Nth most latency, which as text would sort otherwise.
  const std::uint64_t main = function("main");
  for (std::uint64_t index = 1; index <= 14; ++index) {
    add_called({.ip = function(fmt::format("f{}", index)),
                .weight = 4U << 2 * index,
                .data_src = kLoadFromRam},
               {main}, static_cast<int>(15 - index));
  }
  open("--limit 13");
  const std::string ranked = "f14 f13 f12 f11 f10 f9 f8 f7 f6 f5 f4 f3";
  EXPECT_EQ(names_in("Top code"), ranked);

  focus("Top code", "[data-key=samples] button");
  browser->press("Enter");
  EXPECT_EQ(names_in("Top code"), "f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12 f13");
  EXPECT_EQ(js("document.activeElement.parentElement.ariaSort"), "descending");
  EXPECT_THAT(js("block('Top code').querySelector('tbody').rows[1].textContent"),
              HasSubstr("main"));
  browser->press("Enter");
  EXPECT_THAT(names_in("Top code"), StartsWith("f14 f13 "));

  focus("Top code", "input");
  browser->press("Tab");
  browser->press("Enter");
  EXPECT_THAT(names_in("Top code"), StartsWith("f2 f3 "));  // by name
  browser->press("Enter");
  browser->press("Enter");
  EXPECT_EQ(js("document.querySelectorAll('[aria-sort]').length"), "0");
  EXPECT_EQ(names_in("Top code"), ranked);

  focus("Top code", ".more");
  browser->press("Enter");
  EXPECT_EQ(names_in("Top code"), ranked + " f2 (1 more)");
  focus("Top code", "input");
  browser->type("F1");
  EXPECT_EQ(names_in("Top code"), "f14 f13 f12 f11 f10");
  EXPECT_THAT(browser->errors(), testing::IsEmpty());
}

TEST_F(InBrowser, PicturesGiveTheirFiguresAndFollowTheWindow) {
  add_small_program();
  open();
  browser->set_window(1200, "light");
  focus("Latency", "canvas");
  EXPECT_EQ(readout("Latency"), "27 to 31 cycles: 4 samples, 9.1% of the latency (L1 hit 4)");
  browser->press("End");
  EXPECT_THAT(readout("Latency"), StartsWith("512 to 608 cycles: 1 sample, 45.5%"));

  focus("Addresses", "canvas");
  EXPECT_THAT(readout("Addresses"), AllOf(StartsWith("2 samples, 600 cycles: "), HasSubstr("index"),
                                          HasSubstr("0x70000000 to 0x70000007, from 0.00 s")));
  browser->press("ArrowDown");
  EXPECT_THAT(readout("Addresses"), StartsWith("0 samples"));
  browser->press("End");
  EXPECT_THAT(readout("Addresses"),
              AllOf(StartsWith("1 sample, 600"), HasSubstr("0x70001000"), HasSubstr("to 2.00 s")));

  focus("Latency", "[aria-pressed=false]");
  const std::string by_samples = pixels("Latency");
  browser->press("Enter");
  EXPECT_TRUE(pixels("Latency") != by_samples);

  const std::string colours =
      "(style => style.color + style.backgroundColor)(getComputedStyle(document.body))";
  const std::string in_light = pixels("Addresses");
  EXPECT_EQ(js(colours), "rgb(27, 32, 39)rgb(245, 246, 248)");
  browser->set_window(1200, "dark");
  EXPECT_EQ(js(colours), "rgb(227, 231, 236)rgb(16, 19, 23)");
  EXPECT_TRUE(pixels("Addresses") != in_light);
  EXPECT_THAT(browser->errors(), testing::IsEmpty());
}

TEST_F(InBrowser, TheHeatMapShowsTheWaitFirst) {
  add_waiting_program();
  open();
  EXPECT_EQ(js("block('Addresses').querySelector('[aria-pressed=true]').textContent"), "Wait");
  focus("Addresses", "canvas");
  EXPECT_THAT(readout("Addresses"), StartsWith("1 sample, 3.0 ms of wait: "));
  focus("Wait by function", "[data-key=wait_ns] button");
  browser->press("Enter");
  browser->press("Enter");
  EXPECT_EQ(names_in("Wait by function"), "divide scan chase");
  EXPECT_THAT(browser->errors(), testing::IsEmpty());
}

TEST_F(InBrowser, LayoutsHaveAMapOfTheirBytesAndLinesAVerdict) {
  SKIP_WITHOUT_TYPES_FIXTURE("plain");
  const auto program = TypedProgram::open(types_fixture_path("plain"));
  ASSERT_TRUE(program);
  map_program(*program, types_fixture_path("plain"));
  // Its member `head` is a pointer at offset 16.
  const std::uint64_t head = kLoadedAt + program->address_of("the_world") + 16;
  add({.addr = head, .weight = 40, .data_src = kLoadFromL2}, 5);
  for (std::uint32_t turn = 0; turn < 400; ++turn) {
    const std::uint32_t thread = turn % 2;
    add({.tid = kPid + thread,
         .time = kSecond + turn * 100'000,
         .addr = kLog + 32 * thread,
         .cpu = thread,
         .data_src = kStoreToL1},
        1, 1);
  }
  open();
  EXPECT_EQ(js(R"([...block('world: ').querySelectorAll('.touched')]
                    .map(box => [box.textContent, box.style.left, box.style.width]).join())"),
            fmt::format("head,{}%,12.5%", static_cast<double>(head % 64) * 100 / 64));
  EXPECT_THAT(js("block('#1').textContent"), HasSubstr("FALSE SHARING"));
  EXPECT_EQ(js("block('#1').querySelectorAll('.advice').length"), "1");
}

TEST_F(InBrowser, NamesStayTextAndFitANarrowWindow) {
  add_hostile_names();
  add({.ip = function(std::string(200'000, 'w')),
       .addr = kLog,
       .weight = 9,
       .data_src = kLoadFromL1});
  add({.ip = function("words-joined-by-hyphens-are-one-word-too-even-in-a-narrow-table"),
       .weight = 9});
  open("-s comm");
  const std::string text = js("document.querySelector('main').textContent");
  for (const std::string_view name : kHostileNames) {
    EXPECT_THAT(text, HasSubstr(printable(name)));
  }
  EXPECT_EQ(js("document.title"), "memprof: " + std::string(kHostileNames[0]));
  EXPECT_EQ(js("[window.taken, document.querySelectorAll('script, style, img').length]"),
            "[null,2]");
  browser->set_window(360, "light");
  EXPECT_EQ(js("document.documentElement.scrollWidth <= innerWidth"), "true");
  EXPECT_EQ(js(R"([...block('Top code').querySelectorAll('[data-choice]')]
                    .filter(name => name.textContent.startsWith('w'))
                    .map(name => name.getClientRects().length))"),
            "[1,1]");  // lines

  // The script copies names into the chip, the tables and the flame graph.
  js("block('Top code').querySelectorAll('[data-choice]').forEach(name => name.click())");
  EXPECT_EQ(js("document.documentElement.scrollWidth <= innerWidth"), "true");
  js(R"([...document.querySelectorAll('[data-choice]')]
          .find(name => name.textContent.startsWith('</td>')).click())");
  EXPECT_THAT(js("document.querySelector('.filter').textContent"), HasSubstr(kHostileNames[0]));
  EXPECT_THAT(js("document.querySelector('.boxes').textContent"), HasSubstr(kHostileNames[0]));
  EXPECT_EQ(js("[window.taken, document.querySelectorAll('script, style, img').length]"),
            "[null,2]");
  EXPECT_THAT(browser->errors(), testing::IsEmpty());

  // The second line of defence: markup that did get in would not run.
  std::string html = read_file(folder / "report.html");
  html.insert(html.find("<main>"), "<script>window.taken = 1</script>");
  browser->open(folder.write("tampered.html", html));
  EXPECT_EQ(js("window.taken"), "null");
  EXPECT_THAT(browser->errors(), testing::ElementsAre(HasSubstr("Content Security Policy")));
}

}  // namespace
}  // namespace memprof::test
