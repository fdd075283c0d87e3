#include <csignal>

#include "browser/shop_fixture.h"
#include "memprof/base/text.h"
#include "support/terminal.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// What is between the bars, without the cursor's margin.
std::string body_of(const std::string& screen) {
  std::vector<std::string> lines;
  std::istringstream text(screen);
  for (std::string line; std::getline(text, line);) {
    lines.push_back(line.erase(0, 2));
  }
  std::string body;
  for (std::size_t line = 2; line + 1 < lines.size(); ++line) {
    body += lines[line] + '\n';
  }
  return body.erase(body.find_last_not_of('\n') + 1) + '\n';
}

std::string cursor_line(const std::string& screen) {
  const std::size_t start = std::min(screen.find("\n> "), screen.size());
  return screen.substr(start, screen.find('\n', start + 1) - start);
}

class Browsing : public Shop {
 protected:
  void SetUp() override {
    Shop::SetUp();
    SKIP_WITHOUT_TOOL("tmux");
  }

  // `before` is shell words that go in front of the command.
  void open(const std::string& options = "", const std::string& before = "", int columns = 80,
            int rows = 24) {
    builder.write(folder / "perf.data");
    terminal.emplace(fmt::format("{} '{}' report --tui {}", before, memprof_path(), options),
                     folder.path(), columns, rows);
  }

  // The last line has hints once a screen has loaded.
  std::string after(const std::vector<std::string>& keys, const std::string& path) {
    terminal->press(keys);
    return terminal->await({path + '\n', "q quit"});
  }

  void await_cursor_on(const std::string& text) {
    SCOPED_TRACE(text);
    terminal->await([&](const std::string& screen) {
      return cursor_line(screen).find(text) != std::string::npos;
    });
  }

  std::string plain(std::vector<std::string> arguments, int columns = 78) const {
    arguments.insert(arguments.begin(),
                     {"env", "COLUMNS=" + std::to_string(columns), memprof_path()});
    return run_program(arguments, folder.path()).out;
  }

  std::optional<Terminal> terminal;
};

TEST_F(Browsing, GoesFromObjectToFieldToFunctionToLineWithTheNumbersOfReport) {
  build();
  open("", "", 100, 50);
  EXPECT_EQ(body_of(after({}, "perf.data: Summary")), plain({"report"}, 98));
  EXPECT_EQ(body_of(after({"3"}, "perf.data: Objects")), plain({"report", "-s", "object"}, 98));
  EXPECT_EQ(body_of(after({"Down", "Enter"}, "> cellar: Fields")),
            plain({"report", "-s", "field", "--where", "object=cellar"}, 98));
  const std::string functions = after({"Enter"}, "> item::stock: Functions");
  EXPECT_EQ(body_of(functions), plain({"report", "-s", "sym,dso", "--where", "object=cellar",
                                       "--where", "field=item::stock"},
                                      98));
  EXPECT_THAT(functions, AllOf(ContainsRegex("150 ms.*total"), ContainsRegex("88 ms.*audit")));
  const std::string listing = after({"Enter"}, "> total: Source");
  EXPECT_THAT(cursor_line(listing), AllOf(HasSubstr("150 ms"), HasSubstr(kStockLine)));
  EXPECT_EQ(body_of(listing), plain({"annotate", "--where", "object=cellar", "--where",
                                     "field=item::stock", "--where", "sym=total"},
                                    98));
  EXPECT_THAT(after({"Enter"}, "> shop.c:7: Source"), ContainsRegex("150 ms.*: (mov|ldr)"));
  EXPECT_EQ(after({"Left", "Left"}, "> item::stock: Functions"), functions);
}

TEST_F(Browsing, GoesFromFunctionToLineToObjectToFieldToStruct) {
  build();
  open();
  after({}, ": Summary");
  EXPECT_THAT(cursor_line(after({"Enter"}, "> total: Source")), HasSubstr(kStockLine));
  EXPECT_THAT(after({"Enter"}, "> shop.c:7: Objects"),
              AllOf(ContainsRegex("400 ms.*shelf"), ContainsRegex("150 ms.*cellar")));
  EXPECT_THAT(after({"Enter"}, "> shelf: Fields"), ContainsRegex("400 ms.*item::stock"));
  // The struct has the wait of all the code that uses it.
  EXPECT_THAT(after({"Enter"}, "perf.data: Layout"),
              AllOf(ContainsRegex("638 ms.*stock"), ContainsRegex("200 ms.*price")));
}

TEST_F(Browsing, ALineLeadsToItsOwnSamplesThoughAnotherFileHasItsName) {
  build();
  open();
  after({}, ": Summary");
  after({"Enter"}, ": Source");
  const std::string objects = after({"Tab", "Enter"}, "> util.h:2: Objects");
  EXPECT_THAT(objects, ContainsRegex("200 ms.*shelf"));
  EXPECT_EQ(body_of(objects), plain({"report", "-s", "object", "--where", "own_line=a/util.h:2"}));
}

TEST_F(Browsing, HasTheOtherViewsAKeyAway) {
  build();
  open("", "", 120, 60);
  after({}, ": Summary");
  EXPECT_EQ(body_of(after({"5"}, ": Layouts")), plain({"report", "--layouts"}, 118));
  EXPECT_EQ(body_of(after({"6"}, ": Sharing")), plain({"c2c"}, 118));
  EXPECT_EQ(body_of(after({"7"}, ": Advice")), plain({"advise"}, 118));
  EXPECT_THAT(after({"?"}, ": Help"), HasSubstr("The callers of this row"));
  after({"2"}, ": Functions");
  EXPECT_THAT(after({"c"}, ": Callers"), HasSubstr("record with -g"));
  after({"Escape"}, ": Functions");
  after({"a"}, "> total: Source");
  terminal->press({"Tab"});
  await_cursor_on("return item->price;");
  terminal->press({"E"});
  terminal->await("item->rare");
  terminal->press({"s"});
  terminal->await([](const std::string& screen) {
    return testing::Value(screen, ContainsRegex("550 ms.*: (mov|ldr)"));
  });
}

TEST_F(Browsing, KeepsAFilesNameAndWarningInViewWhileItScrolls) {
  build();
  std::filesystem::last_write_time(
      folder / "src/shop.c",
      std::filesystem::last_write_time(folder / "shop") + std::chrono::hours(1));
  open("", "", 160);
  after({}, ": Summary");
  after({"Enter"}, ": Source");
  terminal->press({"E"});
  terminal->await("cold 6");
  terminal->type("/rare\r");
  await_cursor_on("item->rare");
  EXPECT_THAT(terminal->screen(),
              AllOf(HasSubstr("shop.c is newer than shop"), Not(HasSubstr(kStockLine))));
}

TEST_F(Browsing, SortsFiltersAndSaysWhatItCannotUnderstand) {
  build();
  open("-s sym");
  after({}, ": By sym");
  terminal->type("wobject=cellar\r");
  after({}, "> object=cellar: By sym");
  terminal->type("smem,srcline\r");
  EXPECT_EQ(body_of(after({}, ": By mem,srcline")),
            plain({"report", "-s", "mem,srcline", "--where", "object=cellar"}));
  after({"4"}, "> object=cellar: Fields");
  terminal->type("sfunction\r");
  terminal->await("did you mean 'sym'?");
  terminal->type("wcpu=many\r");
  terminal->await("cannot be 'many'");
  terminal->type("wsym=totl\r");
  terminal->await("did you mean 'total'?");
}

TEST_F(Browsing, ScrollsSearchesAndShowsCallers) {
  start(Source::kProbe, true);
  const std::uint64_t outer = function("outer");
  for (int index = 0; index < 60; ++index) {
    callers = {outer + 8};
    miss(function(fmt::format("leaf_{:02}_{}_end", index,
                              std::string(90, static_cast<char>('a' + index % 26)))),
         100 - index);
  }
  open(named("-s sym"));
  after({}, ": By sym");
  terminal->press({"End"});
  await_cursor_on("leaf_59");
  EXPECT_THAT(terminal->screen(), ContainsRegex("By sym\n +Wait +.*Function\n"));
  terminal->press({"Home", "Down", "Down"});
  await_cursor_on("leaf_02");
  // A key that terminfo lacks is one key, and not Esc and then "2".
  terminal->type("\x1b[20;5~\x1b[B");
  await_cursor_on("leaf_03");
  // The screen has no room for so much of a name.
  terminal->type("/" + std::string(90, 'E') + "\r");
  await_cursor_on("leaf_04");
  terminal->press({"n"});
  await_cursor_on("leaf_30");
  terminal->type(">>>>");
  await_cursor_on(std::string(40, 'e') + "_end");
  EXPECT_THAT(after({"c"}, ": Callers"), ContainsRegex("70 ms +<- outer"));
}

TEST_F(Browsing, NamesAndSourceStayTextAndWideCharactersKeepTheirColumns) {
  build();
  miss(function("\x1b]0;title\x07\x1b[2J%n名前"), 2000);
  open(named(""));
  EXPECT_THAT(after({}, ": Summary"), HasSubstr("\\x1b]0;title\\x07\\x1b[2J%n名前"));
  EXPECT_THAT(after({"i"}, ": Names"), HasSubstr("sym=\\x1b]0;title"));
  after({"Left", "Enter"}, "%n名前: Source");
  EXPECT_THAT(after({"Left", "Down", "Enter"}, "> total: Source"),
              HasSubstr("// 在庫 \\x1b[31mred\\x07"));
  EXPECT_NE(terminal->state("#{pane_title}"), "title");
}

TEST_F(Browsing, FollowsTheTerminalsSizeDownToOneCell) {
  build();
  open("-s sym,srcline,field,object", "COLUMNS=33");
  after({}, "field,object");
  terminal->resize(200, 40);
  terminal->await([&, wide = plain({"report", "-s", "sym,srcline,field,object"}, 198)](
                      const std::string& screen) { return body_of(screen) == wide; });
  terminal->resize(1, 1);
  terminal->press({"Down", "PageDown", "End", "Up", "Tab", "Home", "2"});
  terminal->resize(80, 24);
  EXPECT_EQ(body_of(after({}, ": Functions")), plain({"report", "-s", "sym,dso"}));
}

TEST_F(Browsing, UsesColourUnlessAskedNotTo) {
  build();
  const auto has_colour = ContainsRegex("\x1b\\[3[0-7]m");
  open();
  after({}, ": Summary");
  EXPECT_THAT(terminal->screen(true), has_colour);
  for (const char* const setting : {"NO_COLOR=1", "TERM=vt100"}) {
    open("", setting);
    EXPECT_THAT(cursor_line(after({}, ": Summary")), HasSubstr("total"));
    EXPECT_THAT(terminal->screen(true), Not(has_colour)) << setting;
  }
}

TEST_F(Browsing, RestoresTheTerminalHoweverItEnds) {
  build();
  for (const char* const key : {"q", "C-c"}) {
    open();
    after({}, ": Summary");
    EXPECT_EQ(terminal->state("#{alternate_on}"), "1");
    terminal->press({key});
    terminal->expect_restored(0);
  }
  for (const int signal : {SIGTERM, SIGHUP, SIGQUIT, SIGABRT}) {
    open("", "sh -c 'ulimit -c 0; echo $$ > pid; exec \"$0\" \"$@\"'");
    after({}, ": Summary");
    ASSERT_EQ(::kill(std::stoi(read_file(folder / "pid")), signal), 0);
    terminal->expect_restored(128 + signal);
  }
}

TEST_F(Browsing, ReadsKeysFromTheTerminalWhileTheRecordingIsPiped) {
  build();
  open("-i -", "cat perf.data |");
  after({}, "standard input: Summary");
  EXPECT_THAT(after({"4"}, ": Fields"), ContainsRegex("638 ms.*item::stock"));
}

TEST_F(Browsing, RefusesWhatItCannotDrive) {
  build();
  open("", "TERM=dumb");
  terminal->await("TERM is 'dumb'");
  terminal->expect_restored(1);
  const Outcome piped = memprof({"report", "--tui"}, folder.path());
  EXPECT_EQ(piped.status, 2);
  EXPECT_THAT(piped.err, HasSubstr("needs a terminal"));
  EXPECT_EQ(piped.out, "");
}

}  // namespace
}  // namespace memprof::test
