#include "report/wait_fixture.h"
#include "support/skip.h"
#include "support/terminal.h"

namespace memprof::test {
namespace {

class LongQuery : public Waiting {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_TOOL("tmux");
    start(Source::kProbe);
    builder.lost(1, 700);
    miss(function("walk"), 900);
    named("");
    terminal.emplace(fmt::format("{} '{}' '{}' kallsyms", emulator(), MEMPROF_ENDLESS_QUERY,
                                 builder.write(folder / "perf.data")),
                     folder.path());
    terminal->await(": 50%  Esc cancels");
  }

  std::optional<Terminal> terminal;
};

TEST_F(LongQuery, AnswersKeysMeanwhileAndCountsNothingTwiceAfterACancel) {
  terminal->press({"?"});
  terminal->await("slow: Help");
  terminal->press({"Left"});
  terminal->await("Esc cancels");
  terminal->press({"Escape"});
  terminal->await("slow: Cancelled");
  terminal->press({"2"});
  EXPECT_THAT(terminal->await({"slow: Functions", "walk", "q quit"}),
              testing::AllOf(testing::ContainsRegex("900 ms.*walk"), testing::HasSubstr(" 700 "),
                             testing::Not(testing::HasSubstr("1,400"))));
}

TEST_F(LongQuery, EndsWithCtrlC) {
  terminal->press({"C-c"});
  terminal->expect_restored(0);
}

}  // namespace
}  // namespace memprof::test
