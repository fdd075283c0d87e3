// The `sharing` program, recorded on this machine. --gtest_repeat=20 gives a rate.

#include <sstream>

#include <nlohmann/json.hpp>

#include "memprof/base/parallel.h"
#include "report/report_fixture.h"
#include "support/host_checks.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

struct KnownAnswer {
  std::string scenario;
  std::string verdict;  // empty if the line is not to be listed
  std::string advice;   // a part of it
  // Longer where the verdict rests on a field that gets few of the samples.
  std::string seconds = "0.2";
  // The same edit, as it is put where a thread had too few samples on a field to count.
  std::string other_advice = advice;
  std::string scenario_for_timer = scenario;
};

void PrintTo(const KnownAnswer& answer, std::ostream* out) { *out << answer.scenario; }

std::vector<KnownAnswer> known_answers() {
  return {
      {"atomic_counters", "false",
       "Put Counters::first and Counters::second on separate lines (_Alignas(64))"},
      {"plain_counters", "false", "Put Counters::first and Counters::second on separate lines"},
      {"one_counter", "true",
       "Padding will not help, since the threads share Counters::first: let each thread add to a "
       "local copy"},
      {"spin_lock", "true", "Guarded::lock", "1"},
      {"mutex", "true", "take the lock once for a batch", "1"},
      {"quota", "mixed", "Move Quota::capacity to", "5"},
      {"padded"},
      {"read_only"},
      {"phases"},
      {"one_cpu", "unknown", "took turns on one CPU"},
      {"heap_objects", "false", "2 separate allocations"},
      {"elements", "false",
       "neighbouring elements (Job, 64 bytes each): align Job to 64 bytes (_Alignas(64) on its "
       "first member). Allocate it with aligned_alloc"},
      {"runs", "false", "neighbouring runs of elements of marks (unsigned char, 1 byte each)"},
      {"alternate", "false", "alternate elements of dealt"},
      {"ring", "mixed", "Put Ring::head and Ring::tail on separate lines", "0.5",
       "to a line apart from Ring::", "peeked_ring"},
      {"inherited_memory", "false"},
      {"shared_file", "false"},
      {"private_pages"},
  };
}

class KnownSharing : public testing::TestWithParam<std::tuple<std::string, KnownAnswer>> {
 protected:
  void SetUp() override {
    const auto& [backend, answer] = GetParam();
    SKIP_IF(!kHasProbe, kArchitecture)
        << "where a timer's interrupts land is known only for x86-64";
    SKIP_IF(!emulator().empty(), kEmulated) << "an emulated memprof cannot record";
    SKIP_IF(usable_cpu_count() < 2, kOneCpu);
    if (backend == "timer") {
      SKIP_WITHOUT_TIMER();
    } else {
      SKIP_WITHOUT_PROBE();
    }
    recorded =
        memprof({"c2c", "record", "--backend", backend, "--", program_path("sharing"),
                 backend == "timer" ? answer.scenario_for_timer : answer.scenario, answer.seconds},
                folder.path());
    SKIP_IF(recorded.out.ends_with("never ran at once\n"), kCpusBusy);
    ASSERT_EQ(recorded.status, 0) << recorded.err;
  }

  Outcome recorded;
  TempDir folder;
};

INSTANTIATE_TEST_SUITE_P(With, KnownSharing,
                         testing::Combine(testing::Values("timer", "probe"),
                                          testing::ValuesIn(known_answers())),
                         [](const auto& test) {
                           return std::get<0>(test.param) + '_' + std::get<1>(test.param).scenario;
                         });

TEST_P(KnownSharing, GetsItsVerdict) {
  const KnownAnswer& answer = std::get<1>(GetParam());
  std::string name;
  std::uint64_t announced = 0;
  std::istringstream(recorded.out) >> name >> std::hex >> announced;

  const Outcome judged = memprof({"c2c", "--format=json"}, folder.path());
  ASSERT_EQ(judged.status, 0) << judged.err;
  const auto found = nlohmann::json::parse(judged.out);
  EXPECT_TRUE(found["cannot_judge"].is_null());
  EXPECT_TRUE(found["hitm"].is_null());
  std::string verdict;
  std::string advice;
  for (const nlohmann::json& line : found["lines"]) {
    if (announced - std::stoull(line["address"].get<std::string>(), nullptr, 16) <
        found["line_size"]) {
      verdict = line["verdict"];
      advice = line["advice"];
    }
  }
  EXPECT_EQ(verdict, answer.verdict);
  EXPECT_THAT(advice, testing::AnyOf(HasSubstr(answer.advice), HasSubstr(answer.other_advice)));
  if (HasFailure()) {
    std::cout << recorded.out << memprof({"c2c", "--show-all"}, folder.path()).out;
  }
}

class SharedRuns : public KnownSharing {};

INSTANTIATE_TEST_SUITE_P(With, SharedRuns,
                         testing::Combine(testing::Values("timer", "probe"),
                                          testing::Values(KnownAnswer{"runs"})),
                         [](const auto& test) { return std::get<0>(test.param); });

TEST_P(SharedRuns, HaveOneRowForEachThreadsBytes) {
  EXPECT_THAT(
      memprof({"c2c", "--limit=1"}, folder.path()).out,
      testing::ContainsRegex("Element.*\n"
                             " +\\+[0-9]\\.\\.[23][0-9] [^\n]*\\[[0-9]\\.\\.[23][0-9]\\][^\n]*\n"
                             " +\\+[34][0-9]\\.\\.[56][0-9] [^\n]*\nDifferent threads"));
}

class ThreadLocalWrites : public KnownSharing {};

INSTANTIATE_TEST_SUITE_P(With, ThreadLocalWrites,
                         testing::Combine(testing::Values("timer", "probe"),
                                          testing::Values(KnownAnswer{"thread_local"})),
                         [](const auto& test) { return std::get<0>(test.param); });

TEST_P(ThreadLocalWrites, AreJudgedOrSaidToNeedTheProbe) {
  const std::string text = memprof({"c2c"}, folder.path()).out;
  // A timer has the address only where the compiler has put it in a register.
  if (std::get<0>(GetParam()) == "probe" || text.find("FALSE SHARING") != std::string::npos) {
    EXPECT_THAT(text, HasSubstr("Move Counters::first to a line apart from Counters::second"));
  } else {
    EXPECT_THAT(text, HasSubstr("a timer cannot tell the address of a write to thread-local data"));
    EXPECT_THAT(text, testing::Not(HasSubstr("No contended line")));
    EXPECT_THAT(memprof({"advise", "--format=json"}, folder.path()).out,
                HasSubstr("a write to thread-local data"));
  }
}

class ConditionalStores : public KnownSharing {};

INSTANTIATE_TEST_SUITE_P(With, ConditionalStores,
                         testing::Combine(testing::Values("timer", "probe"),
                                          testing::Values(KnownAnswer{"limited_counters"})),
                         [](const auto& test) { return std::get<0>(test.param); });

// Whether a timer's ticks ever land on the store depends on the processor.
TEST_P(ConditionalStores, AreNeverTakenForReadOnlySharing) {
  const bool is_timer = std::get<0>(GetParam()) == "timer";
  const Outcome judged = memprof({"c2c", "--format=json", "--show-all"}, folder.path());
  ASSERT_EQ(judged.status, 0) << recorded.err << judged.err;
  const nlohmann::json lines = nlohmann::json::parse(judged.out)["lines"];
  const auto line = std::ranges::find_if(lines, [&](const nlohmann::json& each) {
    return each["object"] == "counters" && (!is_timer || each["samples"] >= 200);
  });
  if (is_timer && line == lines.end()) {
    // That is right only if the ticks did give the counters so few addresses.
    const Outcome listed =
        memprof({"script", "--format=csv", "--where", "object=counters"}, folder.path());
    ASSERT_EQ(listed.status, 0) << listed.err;
    EXPECT_LT(std::ranges::count(listed.out, '\n'), 1000) << judged.out;
    return;
  }
  ASSERT_NE(line, lines.end()) << judged.out;
  EXPECT_TRUE((*line)["verdict"] == "false" ||
              (is_timer && (*line)["doubt"] == "conditional_store"))
      << *line;
}

}  // namespace
}  // namespace memprof::test
