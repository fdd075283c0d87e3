#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "memprof/base/text.h"
#include "report/wait_fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Screen : public Waiting {
 protected:
  // On one line, so that it does not matter where a sentence wraps.
  std::string words(const std::string& options = "") {
    std::string screen = text(named(options));
    EXPECT_TRUE(fits_one_screen(screen));
    EXPECT_THAT(screen, Not(ContainsRegex("[Bb]urst|[Tt]ick|probe|N/A")));
    EXPECT_THAT(screen, testing::EndsWith("More: memprof report --verbose\n"));
    std::ranges::replace(screen, '\n', ' ');
    return screen;
  }

  // storage::Index<std::vector<long>, ...>::find_entry_NN(std::vector<long> const&)
  std::uint64_t long_function(int number) {
    return function(fmt::format(
        "_ZN7storage5IndexISt6vectorIlSaIlEES1_IS3_SaIS3_EEE13find_entry_{:02}ERKS3_", number));
  }

  void add_many_functions() {
    for (int index = 0; index < 30; ++index) {
      callers = {long_function(index + 30) + 8, long_function(index + 60) + 8};
      const std::uint64_t ip = long_function(index);
      for (const std::uint64_t file : {0U, 1U}) {
        const std::uint64_t start = kData + ((2 * static_cast<std::uint64_t>(index) + file) << 20);
        builder.mmap(1, {.pid = kPid,
                         .start = start,
                         .length = 4096,
                         .path = fmt::format("/{}{}", std::string(90, 'd'), file)});
        miss(ip + 16 * file, 40 - index, start);
      }
    }
  }

  void add_every_kind_of_trouble() {
    builder.settings.target = "/" + std::string(200, 'p') + " --an-argument";
    builder.counts.command = {.status = 139, .cpu_ns = 9'000'000'000, .ticked_ns = 1'000'000'000};
    builder.lost(5, 1'200'000);
    perfdata::encode_burst_counts(builder.records, {{{"complete", 300}}, 0, 200});
    for (std::uint32_t pid = 1; pid <= 40; ++pid) {
      perfdata::encode_unsampled_process(
          builder.records, {pid, pid, "static", fmt::format("/{}{}", std::string(150, 'x'), pid)});
    }
  }
};

TEST_F(Screen, APartOfTheRunIsNotPassedOffAsTheWhole) {
  start(Source::kProbe);
  miss(function("chase"), 300);
  builder.counts.command = {
      .cpu_ns = 3'000'000'000, .ticked_ns = 300'000'000, .system_ns = 900'000'000};
  EXPECT_THAT(words(), AllOf(HasSubstr("./app was sampled for 300 ms of CPU time"),
                             HasSubstr("About 30% of the CPU time was in system calls")));
}

TEST_F(Screen, APartOfTheRunDoesNotRuleMemoryOut) {
  start(Source::kProbe);
  hit(function("hash"), 1000);
  EXPECT_THAT(words(), HasSubstr("memory is not the problem"));
  builder.counts.command = {.cpu_ns = 5'000'000'000, .ticked_ns = 1'000'000'000};
  EXPECT_THAT(words(),
              AllOf(HasSubstr("waited for memory during only"), Not(HasSubstr("not the problem"))));
}

TEST_F(Screen, KernelTimeThatTheTimerSkippedIsNotBlamedOnSystemCalls) {
  start(Source::kProbe);
  miss(function("chase"), 300);
  timer_only(function("faults"), 100);
  builder.counts.command = {
      .cpu_ns = 1'000'000'000, .ticked_ns = 400'000'000, .system_ns = 650'000'000};
  EXPECT_THAT(words(), AllOf(HasSubstr("a timer sampled 25% of that time"),
                             HasSubstr("Another 600 ms in the kernel"),
                             Not(HasSubstr("was in system calls"))));
}

TEST_F(Screen, SaysHowMuchWaitsAndWhere) {
  start(Source::kProbe);
  miss(function("chase"), 300);
  fault(function("fill"), 100);
  hit(function("hash"), 600);
  EXPECT_THAT(words(),
              AllOf(ContainsRegex("^./app used 1.00 s of CPU time, and waited for memory during "
                                  "40% of it \\(\\+-[0-9]%\\)"),
                    ContainsRegex("300 ms +30% +RAM +chase .*100 ms +10% +page faults +fill"),
                    Not(HasSubstr("hash")), HasSubstr("Measured without a PMU")));
  EXPECT_THAT(words("--symbols chase"), HasSubstr("What passes the filters used 300 ms"));
}

TEST_F(Screen, DoesNotClearAProgramThatSpendsItsTimeInSystemCalls) {
  start(Source::kProbe);
  hit(function("read"), 1000);
  builder.counts.command.system_ns = 200'000'000;
  EXPECT_THAT(words(), AllOf(HasSubstr("not the problem"), Not(HasSubstr("system calls"))));
  builder.counts.command.system_ns = 900'000'000;
  EXPECT_THAT(words(), AllOf(Not(HasSubstr("not the problem")),
                             HasSubstr("About 90% of the CPU time was in system calls")));
}

TEST_F(Screen, SaysWhatATimerLeftOutOfItsBound) {
  start(Source::kTimer);
  builder.events.back().attr.exclude_kernel = true;
  miss(function("touch"), 200);
  builder.counts.command.system_ns = 1'300'000'000;
  EXPECT_THAT(words(), AllOf(HasSubstr("200 ms of CPU time outside the kernel"),
                             HasSubstr("Another 1.30 s in the kernel")));
}

TEST_F(Screen, AWaitThatIsSpreadOverAFunctionStillLeads) {
  start(Source::kHardware);
  miss(function("copy"), 100);
  const std::uint64_t lookup = function("lookup");
  for (std::uint64_t part = 0; part < 6; ++part) {
    builder.mmap(1, {.pid = kPid,
                     .start = kData + ((part + 1) << 20),
                     .length = 4096,
                     .path = fmt::format("/part{}", part)});
    miss(lookup + 16 * part, part == 4 ? 50 : 20, kData + ((part + 1) << 20));
  }
  EXPECT_THAT(words(), ContainsRegex("Function +150 ms +60% +RAM +lookup +data: file part4 from "
                                     "offset 0x0 \\(50 ms\\) +100 ms +40% +RAM +copy"));
}

TEST_F(Screen, WhereMemoryIsNotTheProblemItShowsTheCpuTime) {
  start(Source::kProbe);
  miss(function("chase"), 30);
  hit(function("hash"), 270);
  compute(function("divide"), 700);
  EXPECT_THAT(words(), AllOf(HasSubstr("memory is not the problem"),
                             ContainsRegex("CPU time +Of CPU +Function +700 ms +70% +divide +270 "
                                           "ms +27% +hash")));
}

TEST_F(Screen, ASmallWaitIsStillAWait) {
  start(Source::kProbe);
  miss(function("chase"), 110);
  compute(function("divide"), 890);
  EXPECT_THAT(words(), AllOf(HasSubstr("during 11% of it"), Not(HasSubstr("not the problem"))));
}

TEST_F(Screen, AShortRunIsNotCleared) {
  start(Source::kProbe);
  hit(function("hash"), 6);
  EXPECT_THAT(words(), AllOf(HasSubstr("too short to tell"), Not(HasSubstr("not the problem"))));
}

TEST_F(Screen, AccessesAloneGiveNoWait) {
  start(Source::kProbe);
  miss(function("chase"), 0);
  compute(function("divide"), 200);
  EXPECT_THAT(words("--symbols chase"), HasSubstr("the wait is not known"));
  EXPECT_THAT(text(named("--symbols chase -s mem")),
              AllOf(HasSubstr("RAM hit"), Not(HasSubstr("Of CPU"))));
}

TEST_F(Screen, ARunWhoseAccessesWentUnmeasuredIsNotCleared) {
  start(Source::kProbe);
  hit(function("hash"), 10);
  add({.ip = function("unseen"),
       .period = kTickNs,
       .data_src = abi::DataSource{.op = abi::kOpLoad}.pack()},
      990, 1);
  EXPECT_THAT(words(), AllOf(HasSubstr("to rule memory out"), Not(HasSubstr("not the problem"))));
}

TEST_F(Screen, TheTimerGivesOnlyABoundAndSaysWhy) {
  start(Source::kTimer);
  hit(function("hash"), 900);
  compute(function("divide"), 100);
  EXPECT_THAT(words(), AllOf(HasSubstr("at most 90% of it"), HasSubstr("At most  Of CPU"),
                             HasSubstr("cannot tell a cache miss from a hit"),
                             Not(HasSubstr("waited for memory"))));
}

TEST_F(Screen, TheTimerCanClearAProgram) {
  start(Source::kTimer);
  compute(function("divide"), 1000);
  EXPECT_THAT(words(), AllOf(HasSubstr("memory is not the problem"), HasSubstr("divide"),
                             Not(HasSubstr("nothing to show"))));
}

TEST_F(Screen, FitsWithCallersAndLongNames) {
  start(Source::kProbe, true);
  add_many_functions();
  EXPECT_THAT(words(), AllOf(HasSubstr("storage::Index<..>::find_entry_00("),
                             HasSubstr("find_entry_03("), HasSubstr("<- storage::Index")));
  EXPECT_THAT(text(named("--limit 30")), HasSubstr("find_entry_29("));
}

TEST_F(Screen, FitsWithEveryKindOfTroubleAndKeepsTheWarnings) {
  start(Source::kProbe, true);
  add_many_functions();
  add_every_kind_of_trouble();
  EXPECT_THAT(words(),
              AllOf(HasSubstr("find_entry_00("), HasSubstr("status 139"), HasSubstr("Only 11% of"),
                    HasSubstr("1,200,000 samples were lost"), HasSubstr("39 other programs")));
}

TEST_F(Screen, WarningsThatDoNotFitAreCounted) {
  start(Source::kProbe, true);
  miss(function("chase"), 300);
  builder.mmap(1, {.pid = kPid, .start = kData, .length = 4096, .path = "//anon"});
  add_every_kind_of_trouble();
  builder.heap.summary.why_not = fmt::to_string(fmt::join(Rows(200, "reason"), " "));
  builder.heap.summary.allocations = 1;
  EXPECT_THAT(words(), AllOf(HasSubstr("chase"), HasSubstr("--verbose shows 1 more warning.")));
}

TEST_F(Screen, FitsForAFileWithNoTicks) {
  start(Source::kHardware, true);
  builder.events.pop_back();  // so what would be ticks are stores
  add_many_functions();
  add_every_kind_of_trouble();
  EXPECT_THAT(words(), AllOf(HasSubstr("100% of the sampled latency is from one level: RAM hit"),
                             HasSubstr("--verbose adds 1 other event"), HasSubstr("find_entry_")));
}

TEST_F(Screen, TextAndJsonHaveTheSameCaveats) {
  start(Source::kProbe);
  miss(function("chase"), 300);
  add_every_kind_of_trouble();
  const std::string verbose = text("-s pid --verbose");
  const nlohmann::json caveats = json("-s pid")["caveats"];
  for (const nlohmann::json& caveat : caveats) {
    EXPECT_THAT(verbose, HasSubstr(caveat["text"].get<std::string>() + '\n'));
  }
  EXPECT_THAT(members_of(caveats, "id,severity"),
              testing::IsSupersetOf({"failed_run|warning", "unsampled_cpu_time|warning",
                                     "lost_samples|warning", "unsampled_programs|warning"}));
}

}  // namespace
}  // namespace memprof::test
