// Call stacks of programs that are built in the usual ways, on the backends that run anywhere.

#include <algorithm>
#include <fstream>
#include <string>
#include <tuple>
#include <vector>

#include <fmt/format.h>

#include "end_to_end/probe_fixture.h"
#include "memprof/base/text.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Each;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kCut = "[stack cut]";
constexpr const char* kWholeCalls = ";main;framed;frameless;realigned;folded_in;work;spin";

struct StackBuild {
  const char* name;
  const char* compiler;
  const char* linker;
  const char* flags;
};

constexpr StackBuild kPlainBuild{"GccBfd", "cc", "ld", "-O2"};

class Stacks : public RecordProbe {
 protected:
  void SetUp() override {}

  static std::string source() { return source_dir() / "tests/programs/stacks.c"; }

  void run_here(const std::string& line) const {
    const Outcome outcome = run_program({"sh", "-ec", line}, folder.path());
    ASSERT_EQ(outcome.status, 0) << line << "\n" << outcome.err;
  }

  void build(const StackBuild& how) const {
    run_here(fmt::format("{} -g {} -pthread -o stacks '{}'", how.compiler, how.flags, source()));
  }

  void record_on(const char* backend, const std::string& flags, const char* mode) const {
    run_here(fmt::format("'{}' record --backend {} {} -- ./stacks {}", memprof_path(), backend,
                         flags, mode));
  }

  // Those that end in `leaf`, each after the thread's name. There must be some.
  std::vector<std::string> stacks_to(const std::string& leaf = "spin",
                                     const char* weight = "--weight=samples") const {
    const std::string folded = report({"--format=folded", weight});
    std::vector<std::string> stacks;
    for (std::string_view line : split(folded, '\n')) {
      line = line.substr(0, line.rfind(' '));
      if (line.ends_with(";" + leaf)) {
        stacks.emplace_back(line);
      }
    }
    EXPECT_THAT(stacks, Not(testing::IsEmpty())) << folded;
    return stacks;
  }

  static auto is_whole() { return AllOf(Not(HasSubstr(kCut)), Not(HasSubstr("[frames missing]"))); }
};

// A report leaves out a timer's ticks that follow no access.
#define SKIP_WITHOUT_BACKEND(backend)              \
  if (std::string(backend) == "probe") {           \
    SKIP_WITHOUT_PROBE();                          \
  } else {                                         \
    SKIP_IF(!kTicksFollowAccesses, kArchitecture); \
    SKIP_WITHOUT_TIMER();                          \
  }

class StacksByBuild : public Stacks,
                      public testing::WithParamInterface<std::tuple<const char*, StackBuild>> {};

TEST_P(StacksByBuild, ReachTheStartWithEveryCaller) {
  const auto& [backend, how] = GetParam();
  SKIP_WITHOUT_BACKEND(backend);
  SKIP_WITHOUT_TOOL(how.compiler);
  SKIP_WITHOUT_TOOL(how.linker);
  build(how);
  record_on(backend, "-g", "calls");
  for (const char* weight : {"--weight=samples", "--weight=cpu"}) {
    EXPECT_THAT(stacks_to("spin", weight),
                Each(AllOf(is_whole(), HasSubstr("_start;"), EndsWith(kWholeCalls))));
  }
  if (std::string(backend) == "timer") {
    return;  // whether it finds the address depends on the compiler's choice of registers
  }
  const auto lines = read_file(source());
  const auto site = std::ranges::count(lines.substr(0, lines.find("// the site")), '\n') + 1;
  EXPECT_THAT(report({"--sort=object"}), HasSubstr(fmt::format("allocated at stacks.c:{}", site)));
}

INSTANTIATE_TEST_SUITE_P(
    Builds, StacksByBuild,
    testing::Combine(
        testing::Values("probe", "timer"),
        testing::Values(kPlainBuild,
                        StackBuild{"GccGold", "cc", "ld.gold", "-O3 -fuse-ld=gold -no-pie"},
                        StackBuild{"ClangLld", "clang", "ld.lld", "-O2 -fuse-ld=lld"},
                        StackBuild{"Unoptimised", "cc", "ld", "-O0"},
                        StackBuild{"GccDebugFrame", "cc", "ld",
                                   "-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables"},
                        StackBuild{"ClangDebugFrame", "clang", "ld",
                                   "-O2 -fno-asynchronous-unwind-tables -fno-unwind-tables"})),
    [](const auto& each) {
      return std::get<0>(each.param) + std::string(std::get<1>(each.param).name);
    });

class StacksByBackend : public Stacks, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_BACKEND(GetParam());
    build(kPlainBuild);
  }
};

TEST_P(StacksByBackend, PassThroughASignalHandler) {
  record_on(GetParam(), "-g", "signal");
  EXPECT_THAT(
      stacks_to(),
      Each(AllOf(is_whole(), ContainsRegex(R"(;main;raiser;.*;\[signal\];handler;work;spin$)"))));
}

TEST_P(StacksByBackend, ReachTheStartOfAThread) {
  record_on(GetParam(), "-g", "thread");
  EXPECT_THAT(stacks_to(), Each(AllOf(is_whole(), EndsWith(";second_thread;work;spin"),
                                      Not(HasSubstr("main")))));
}

TEST_P(StacksByBackend, AreMarkedWhereTheyAreTooDeep) {
  record_on(GetParam(), "-g", "deep");
  EXPECT_THAT(stacks_to(), Each(AllOf(HasSubstr(kCut + std::string(";descend;descend;")),
                                      Not(HasSubstr("main")))));
}

TEST_P(StacksByBackend, ShowInlinedCallersInTablesAndScripts) {
  record_on(GetParam(), "-g", "calls");
  EXPECT_THAT(report({"--sort=sym", "--format=json"}),
              HasSubstr("work <- folded_in [inlined] <- realigned <- frameless"));
}

TEST_P(StacksByBackend, InventNoCallWhereCodeHasNoTables) {
  run_here(
      fmt::format("cc -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables "
                  "-fomit-frame-pointer -pthread -o stacks '{}'",
                  source()));
  record_on(GetParam(), "-g", "calls");
  // A burst that starts in work() and runs into spin() has seen that call for itself.
  const std::string callers = ";main;[frames missing];frameless;[frames missing];";
  EXPECT_THAT(stacks_to(),
              Each(testing::AnyOf(EndsWith(callers + "spin"), EndsWith(callers + "work;spin"))));
}

TEST_P(StacksByBackend, AreReadByStockPerf) {
  SKIP_WITHOUT_TOOL("perf");
  record_on(GetParam(), "-g", "calls");
  const Outcome script =
      run_program({"perf", "script", "-i", "perf.data", "-F", "ip,sym"}, folder.path());
  EXPECT_THAT(script.out, ContainsRegex("spin\n[^\n]*work\n[^\n]*realigned\n[^\n]*frameless\n"));
  EXPECT_THAT(script.err, Not(HasSubstr("callchain")));
}

TEST_P(StacksByBackend, GiveC2cTheUsersLineAndItsCallers) {
  std::ofstream(folder / "counters.cpp") << R"(#include <atomic>
#include <thread>
alignas(64) std::atomic<long> counters[2];
void bump(int which) { ++counters[which]; }
void first() { for (int step = 0; step < 20000000; ++step) bump(0); }
void second() { for (int step = 0; step < 20000000; ++step) bump(1); }
int main() { std::thread other(second); first(); other.join(); }
)";
  run_here("c++ -O0 -g -pthread -o stacks counters.cpp");
  record_on(GetParam(), "-g", "");
  const std::string text = memprof({"c2c", "--show-all"}, folder.path()).out;
  EXPECT_THAT(text, ContainsRegex("bump[^\n]*counters.cpp:4\n *<- first[^\n]*counters.cpp:5\n"));
  EXPECT_THAT(text, ContainsRegex("bump[^\n]*counters.cpp:4\n *<- second[^\n]*counters.cpp:6\n"));
  EXPECT_THAT(text, Not(HasSubstr("atomic_base.h")));
  EXPECT_THAT(memprof({"c2c", "--show-all", "--format=json"}, folder.path()).out,
              ContainsRegex(R"("caller_srcline": *"counters.cpp:5")"));
}

INSTANTIATE_TEST_SUITE_P(Backends, StacksByBackend, testing::Values("probe", "timer"));

class TimerStacks : public Stacks {
 protected:
  void SetUp() override { SKIP_WITHOUT_BACKEND("timer"); }
};

TEST_F(TimerStacks, NameAnAllocationsFunctionWhereOnlyItsLinesAreKnown) {
  std::ofstream(folder / "sum.cpp") << R"(#include <vector>
int main(int count, char**) {
  std::vector<long> cells(count << 22);
  for (unsigned step = 1; step < 20000000; ++step) cells[step * 40503 % (1 << 22)] += step;
  return cells[count] == 1;
})";
  run_here("c++ -O2 -g -gsplit-dwarf -o stacks sum.cpp");
  record_on("timer", "", "");
  const Outcome layouts = memprof({"report", "--layouts", "--dsos=stacks"}, folder.path());
  EXPECT_THAT(layouts.out + layouts.err, AllOf(HasSubstr("scalars"), Not(HasSubstr("with -g"))));
  run_here("rm *.dwo");
  EXPECT_THAT(report({"--sort=object"}), HasSubstr("allocated by main in stacks"));
}

TEST_F(TimerStacks, AreMarkedWhereTheCopyEnds) {
  build({"", "cc", "ld", "-O2 -fomit-frame-pointer"});
  record_on("timer", "-g", "wide");
  EXPECT_THAT(stacks_to(), Each(AllOf(HasSubstr(kCut), EndsWith(";wide;work;spin"))));
}

TEST_F(TimerStacks, GoOnByFramePointersWhereTheCopyEnds) {
  build({"", "cc", "ld", "-O2 -fno-omit-frame-pointer"});
  record_on("timer", "-g", "wide");
  EXPECT_THAT(stacks_to(), Each(EndsWith(";main;wide;work;spin")));
}

TEST_F(TimerStacks, ByFramePointersAloneInventNoCall) {
  build({"", "cc", "ld", "-O2 -fomit-frame-pointer"});
  record_on("timer", "--call-graph fp", "calls");
  EXPECT_THAT(stacks_to(), Each(EndsWith(";[frames missing];frameless;[frames missing];spin")));
}

TEST_F(TimerStacks, LeaveNoStackInTheFile) {
  build(kPlainBuild);
  run_here(
      fmt::format("SECRET=0123456789abcdef-on-the-stack '{}' record --backend timer -g -- "
                  "./stacks calls",
                  memprof_path()));
  EXPECT_THAT(read_file(folder / "perf.data"), Not(HasSubstr("on-the-stack")));
}

TEST_F(Stacks, AreUnwoundFromPerfsCopies) {
  SKIP_WITHOUT_AGENT();
  SKIP_WITHOUT_PERF_EVENTS();
  SKIP_WITHOUT_TOOL("perf");
  build(kPlainBuild);
  run_here(
      "perf record -q -N -e task-clock:u -F 500 --call-graph dwarf -o perf.data ./stacks calls");
  EXPECT_THAT(stacks_to(), Each(AllOf(is_whole(), EndsWith(kWholeCalls))));
}

TEST_F(TimerStacks, OfGoReachTheGoroutinesStart) {
  SKIP_WITHOUT_TOOL("go");
  std::ofstream(folder / "stacks.go") << R"(package main
var cells = make([]int, 1<<20)
//go:noinline
func spin() (sum int) { for _, cell := range cells { sum += cell }; return }
//go:noinline
func work() (sum int) { for i := 0; i < 300; i++ { sum += spin() }; return }
func main() { println(work()) }
)";
  run_here("GOCACHE=$PWD/cache GOFLAGS= go build -o stacks stacks.go");
  record_on("timer", "-g", "");
  EXPECT_THAT(stacks_to("main.spin"),
              Each(AllOf(is_whole(), EndsWith(";runtime.main;main.main;main.work;main.spin"))));
}

}  // namespace
}  // namespace memprof::test
