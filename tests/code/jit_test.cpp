#include <ctime>

#include <fmt/format.h>

#include "code/code_fixture.h"
#include "code/jitdump_builder.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::uint64_t kJit = 0x7f0000000000;
constexpr std::uint64_t kMs = 1'000'000;
// When the program begins, by the recording's clock and by the dump's.
constexpr std::uint64_t kRawStart = 1000 * kMs;
constexpr std::uint64_t kMonotonicStart = 9000 * kMs;

class JitDumps : public Reporting {
 protected:
  JitDumps() {
    for (perfdata::Event& event : builder.events) {
      event.attr.use_clockid = true;
      event.attr.clockid = CLOCK_MONOTONIC_RAW;
    }
    builder.settings.began = {kRawStart, kMonotonicStart, 0, 0};
    builder.counts.ended = {kRawStart + 100 * kMs, kMonotonicStart + 100 * kMs, 0, 0};
    builder.comm(kRawStart, {.pid = kPid, .tid = kPid, .name = "vm", .exec = true});
    for (const auto& [start, path] :
         {std::pair(kJit, "//anon"), std::pair(2 * kJit / 3, "/run/jit-100.dump")}) {
      builder.mmap(kRawStart, {.pid = kPid,
                               .start = start,
                               .length = 1 << 20,
                               .prot = abi::kProtExecute,
                               .path = path});
    }
  }

  static std::uint64_t at_ms(std::uint64_t ms) { return kMonotonicStart + ms * kMs; }
  // Rows come in the order of the samples.
  void sample(std::uint64_t ms, std::uint64_t offset) {
    add({.ip = kJit + offset, .time = kRawStart + ms * kMs, .weight = weight /= 2});
  }
  std::string options(const std::string& key, const std::string& contents) const {
    folder.write("symfs/jit-100.dump", contents);
    return fmt::format("-s {} --symfs {}", key, folder / "symfs");
  }
  Rows names() { return rows(options("sym", dump.text()), "sym"); }

  JitDumpBuilder dump;
  std::uint64_t weight = 1 << 12;
};

TEST_F(JitDumps, CodeThatIsReplacedOrMovedIsNamedByTime) {
  dump.load(at_ms(10), kJit, 64, "first");
  const std::uint64_t second = dump.load(at_ms(20), kJit, 32, "second");
  dump.move(at_ms(30), second, kJit, kJit + 512, 32);
  sample(15, 8);
  sample(25, 8);
  sample(35, 520);
  for (const auto& [ms, offset] : {std::pair(5U, 8U), std::pair(35U, 8U), std::pair(25U, 520U)}) {
    sample(ms, offset);
  }
  EXPECT_THAT(rows(options("sym", dump.text()), "sym,samples"),
              ElementsAre("first|1", "second|2", "in [JIT]|3"));
}

TEST_F(JitDumps, AllowsForTheDriftBetweenTheClocks) {
  builder.counts.ended->monotonic += 10 * kMs;
  dump.load(at_ms(1), kJit, 64, "first");
  dump.load(at_ms(55), kJit, 64, "second");
  sample(49, 0);
  sample(51, 0);
  EXPECT_THAT(names(), ElementsAre("first", "second"));
}

TEST_F(JitDumps, WithNoCommonClockOnlyAnAddressThatHadOneFunctionIsNamed) {
  builder.events.front().attr.use_clockid = false;
  dump.load(at_ms(1), kJit, 64, "first");
  dump.load(at_ms(2), kJit, 64, "second");
  dump.load(at_ms(3), kJit + 64, 64, "alone");
  sample(10, 70);
  sample(10, 0);
  EXPECT_THAT(names(), ElementsAre("alone", "in [JIT]"));
  EXPECT_THAT(run("report", options("sym", dump.text())).err, HasSubstr("perf record -k mono"));
}

TEST_F(JitDumps, GivesLinesWhereEachRuntimeMeansThem) {
  sample(10, 4);
  sample(10, 16);
  sample(10, 64);
  for (const auto& [padding, shift] : {std::pair(0U, 0U), std::pair(0xdeadbeefU, 64U)}) {
    dump = JitDumpBuilder(padding);
    dump.lines(kJit, "/app/main.js", {{kJit + shift, 7}, {kJit + shift + 16, 9}});
    dump.load(at_ms(1), kJit, 64, "lined");
    dump.load(at_ms(1), kJit + 64, 64, "bare");
    EXPECT_THAT(rows(options("srcline", dump.text()), "srcline"),
                ElementsAre("main.js:7", "main.js:9", "in bare"));
  }
}

TEST_F(JitDumps, OneFromAnotherProcessIsNotBelieved) {
  sample(10, 0);
  for (const auto& [time, when] : {std::pair(kMonotonicStart - 5 * kMs, "before the process began"),
                                   std::pair(at_ms(200), "after the process ended")}) {
    dump = JitDumpBuilder();
    dump.load(time, kJit, 64, "strange");
    EXPECT_THAT(names(), ElementsAre("in [JIT]"));
    EXPECT_THAT(run("report", options("sym", dump.text())).err, HasSubstr(when));
  }
}

TEST_F(JitDumps, DamageEndsTheNamesWhereItCouldHideAReplacement) {
  dump.load(at_ms(1), kJit, 64, "first");
  dump.load(at_ms(20), kJit + 64, 64, "other");
  const std::size_t third = dump.text().size();
  dump.load(at_ms(30), kJit, 64, "second");
  sample(10, 0);
  sample(40, 0);
  std::string damaged = dump.text();
  damaged[third + 4] = 3;
  EXPECT_THAT(rows(options("sym", damaged), "sym"), ElementsAre("first", "in [JIT]"));
  EXPECT_THAT(run("report", options("sym", damaged)).err,
              HasSubstr(fmt::format("has a malformed record at byte {}", third)));
}

TEST_F(JitDumps, OneThatWasGivenUpYieldsToAFullerMap) {
  dump.load(at_ms(1), kJit, 64, "stub");
  dump.load(at_ms(2), kJit + 64, 64, "dumped");
  sample(10, 64);
  folder.write("symfs/tmp/perf-100.map",
               fmt::format("{:x} 40 stub\n{:x} 40 mapped\n1000 40 b\n2000 40 c\n3000 40 d\n", kJit,
                           kJit + 64));
  EXPECT_THAT(names(), ElementsAre("dumped"));
  const std::string cut = dump.text().substr(0, dump.text().size() - 1);
  EXPECT_THAT(rows(options("sym", cut), "sym"), ElementsAre("mapped"));
}

TEST_F(JitDumps, DotnetIsToldHowToNameItsCode) {
  const std::string library = folder.write("System.Linq.dll", "MZ");
  for (const auto& [start, path] : {std::pair(2 * kJit / 3, std::string("/dotnet/libcoreclr.so")),
                                    std::pair(kJit + (1 << 20), library)}) {
    builder.mmap(kRawStart + 1, {.pid = kPid + 1,
                                 .start = start,
                                 .length = 1 << 20,
                                 .prot = abi::kProtExecute,
                                 .path = path});
  }
  builder.mmap(kRawStart + 1, {.pid = kPid + 1,
                               .start = kJit,
                               .length = 1 << 20,
                               .prot = abi::kProtExecute,
                               .path = "//anon"});
  for (const std::uint64_t ip : {kJit, kJit + (1 << 20)}) {
    builder.sample({.ip = ip,
                    .pid = kPid + 1,
                    .tid = kPid + 1,
                    .time = kRawStart + kMs,
                    .weight = 100,
                    .data_src = kLoadFromRam});
  }
  EXPECT_THAT(run("report", "-s sym").err, testing::AllOf(HasSubstr("set DOTNET_PerfMapEnabled=3"),
                                                          HasSubstr("with DOTNET_ReadyToRun=0")));
}

TEST_F(JitDumps, DamagedOnesGiveAMessageWithinLimitsOfMemoryAndTime) {
  SKIP_IF(!emulator().empty(), kEmulated);
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  SKIP_IF(true, kSanitized) << "a sanitizer needs more address space than the limit allows";
#endif
  dump.lines(kJit, "main.js", {{kJit, 7}, {kJit + 16, 9}});
  const std::size_t load = dump.text().size();
  dump.move(at_ms(2), dump.load(at_ms(1), kJit, 32, "first"), kJit, kJit + 64, 32);
  sample(10, 64);
  builder.write(folder / "perf.data");
  const std::string whole = dump.text();
  const auto report = [&](const std::string& contents, std::uint64_t size = 0) {
    const std::string line = options("srcline", contents);
    std::filesystem::resize_file(folder / "symfs/jit-100.dump", std::max(size, contents.size()));
    const Outcome outcome =
        run_program({"sh", "-c", "ulimit -d 300000 && ulimit -t 10 && exec \"$0\" report " + line,
                     memprof_path()},
                    folder.path());
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  };
  const auto with_ones_at = [&](std::size_t offset) {
    return std::string(whole).replace(offset, 4, 4, '\xff');
  };
  EXPECT_EQ(report(whole), "");
  EXPECT_THAT(report(""), HasSubstr("is empty"));
  EXPECT_THAT(report(whole.substr(0, 20)), HasSubstr("ends within its header"));
  EXPECT_THAT(report(whole.substr(0, whole.size() - 1)), HasSubstr("ends within the record"));
  EXPECT_THAT(report(with_ones_at(0)), HasSubstr("not a little-endian jitdump"));
  EXPECT_THAT(report(with_ones_at(4)), HasSubstr("version"));
  EXPECT_THAT(report(with_ones_at(load + 4)), HasSubstr("malformed record"));
  EXPECT_THAT(report(with_ones_at(load + 44)), HasSubstr("malformed record"));
  EXPECT_THAT(report(with_ones_at(44), std::uint64_t{8} << 30), HasSubstr("malformed record"));
  for (std::size_t offset = 40; offset + 4 <= whole.size(); offset += 8) {
    report(with_ones_at(offset));
  }
}

// A program that generates code, and whose map is written by the shell that starts it.
class JitMaps : public RecordedCode {
 protected:
  ~JitMaps() override {
    std::error_code ignored;
    std::filesystem::remove(map, ignored);
  }

  void record_after(const std::string& backend, const std::string& script) {
    run_shell(fmt::format("cc -shared -fPIC {} -o libwalkers.so && cc {} -ldl -o loading",
                          source("walkers.c"), source("loading.c")));
    map = record_with(backend, {"sh", "-c",
                                "map=/tmp/perf-$$.map; printf $map; exec >/dev/null; " + script +
                                    " exec ./loading replaced walk_bss"})
              .out;
  }

  static constexpr const char* kWrite = "echo 0 ffffffffffff generated >";
  std::string map;
};

TEST_F(JitMaps, OneThatWasThereBeforeTheProgramIsNotBelieved) {
  for (const std::string& backend : backends()) {
    record_after(backend, fmt::format("{} $map; sleep 0.1;", kWrite));
    EXPECT_EQ(hottest("sym"), "in [JIT]");
    EXPECT_THAT(warnings, HasSubstr(map + " was written before the process began"));
    std::filesystem::remove(map);
  }
}

TEST_F(JitMaps, OneThatIsWrittenAgainAfterTheProgramIsNotBelieved) {
  for (const std::string& backend : backends()) {
    record_after(backend, fmt::format("(sleep 0.1; {} $map) &", kWrite));
    EXPECT_EQ(hottest("sym"), "generated") << warnings;
    run_shell(fmt::format("sleep 0.05; {} {}", kWrite, map));
    EXPECT_EQ(hottest("sym"), "in [JIT]");
    EXPECT_THAT(warnings, HasSubstr(map + " was written after the process ended"));
    std::filesystem::remove(map);
  }
}

class Runtimes : public RecordedCode {};

TEST_F(Runtimes, NodeHasNamesFromItsJitdump) {
  SKIP_WITHOUT_TOOL("node");
  folder.write(
      "hot.js",
      "const cells = new Float64Array(1 << 22).fill(1);\n"
      "function gather() { let sum = 0, x = 1; for (let i = 0; i < 100000; i++) { "
      "x = (Math.imul(x, 1103515245) + 12345) >>> 0; sum += cells[x >>> 10]; } return sum; }\n"
      "while (process.cpuUsage().user < 600000) gather();\n");
  for (const std::string& backend : backends()) {
    record_with(backend, {"node", "--perf-prof", "hot.js"});
    EXPECT_THAT(hottest("sym"), HasSubstr("gather")) << warnings;
    EXPECT_THAT(warnings, Not(HasSubstr("no names")));
  }
  record_with("timer", {"node", "hot.js"});
  EXPECT_EQ(hottest("sym"), "in [JIT]");
  EXPECT_THAT(warnings, HasSubstr("start node with --perf-prof"));
}

TEST_F(Reporting, GeneratedCodeInAMemfdIsNamedByTheMap) {
  builder.mmap(1, {.pid = kPid,
                   .start = kJit,
                   .length = 4096,
                   .prot = abi::kProtExecute,
                   .flags = abi::kMapPrivate,
                   .path = "/memfd:code (deleted)"});
  add({.ip = kJit});
  folder.write("symfs/tmp/perf-100.map", fmt::format("{:x} 10 run\n", kJit));
  EXPECT_THAT(rows("-s sym,dso --symfs " + folder / "symfs", "sym,dso"), ElementsAre("run|[JIT]"));
}

TEST_F(Reporting, AJavaUserIsToldHowToGetNamesOnlyIfTheyAreMissing) {
  for (const auto& [start, path] :
       {std::pair(kJit, "//anon"), std::pair(kJit / 2, "/jdk/libjvm.so")}) {
    builder.mmap(
        1, {.pid = kPid, .start = start, .length = 4096, .prot = abi::kProtExecute, .path = path});
  }
  add({.ip = kJit});
  EXPECT_THAT(run("report", "-s sym").err, HasSubstr("jcmd 100 Compiler.perfmap"));
  builder.exit({.pid = kPid, .tid = kPid, .time = 5});
  EXPECT_THAT(run("report", "-s sym").err,
              testing::AllOf(HasSubstr("-XX:+DumpPerfMapAtExit"), Not(HasSubstr("jcmd"))));
  folder.write("symfs/tmp/perf-100.map", fmt::format("{:x} 10 Main.run\n", kJit));
  EXPECT_EQ(run("report", "-s sym --symfs " + folder / "symfs").err, "");
}

}  // namespace
}  // namespace memprof::test
