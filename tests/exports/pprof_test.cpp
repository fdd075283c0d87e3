#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include <nlohmann/json.hpp>

#include "exports/export_fixture.h"
#include "memprof/base/descriptor.h"
#include "memprof/base/text.h"
#include "memprof/symbols/locate.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Everything here is read back by the real tool.
class Pprof : public Exporting {
 protected:
  void SetUp() override { SKIP_WITHOUT_TOOL("go"); }

  void write(const std::string& options = "") {
    output("--format pprof -o " + file + ' ' + options);
  }

  // With each run of spaces as one.
  std::string pprof(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"go", "tool", "pprof"});
    arguments.push_back(file);
    const Outcome outcome = run_program(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    std::string text = outcome.out;
    const auto repeats = std::ranges::unique(
        text, [](char left, char right) { return left == ' ' && right == ' '; });
    text.erase(repeats.begin(), repeats.end());
    return text;
  }

  std::string file = folder / "memory.pb.gz";
};

TEST_F(Pprof, HasSamplesAndLatencyForEachStack) {
  add_small_program();
  write();
  EXPECT_THAT(read_file(file), testing::StartsWith("\x1f\x8b"));
  EXPECT_THAT(pprof({"-top"}),
              AllOf(HasSubstr("Type: latency"), HasSubstr("Duration: 2s"),
                    HasSubstr("of 1320cycles total"), HasSubstr("1200cycles 90.91% find"),
                    HasSubstr("120cycles 9.09% 100% 1320cycles 100% walk")));
  EXPECT_THAT(
      pprof({"-top", "-sample_index=samples"}),
      AllOf(HasSubstr("of 11 total"), HasSubstr("11 100% main"), HasSubstr("7 63.64% walk")));
  write("--weight samples -t store");
  EXPECT_THAT(pprof({"-top"}), AllOf(HasSubstr("of 4 total"), HasSubstr("keep only: stores")));
}

TEST_F(Pprof, LabelsSelectByLevelObjectAndThread) {
  add_small_program();
  write();
  for (const char* label : {"level=L1", "object=log", "thread=helper", "tid=101"}) {
    EXPECT_THAT(pprof({"-top", std::string("-tagfocus=") + label}),
                HasSubstr("accounting for 120cycles"))
        << label;
  }
  write("--sort=snoop");
  EXPECT_THAT(pprof({"-tags"}), AllOf(HasSubstr("snoop:"), Not(HasSubstr("thread:"))));
}

TEST_F(Pprof, TheWaitIsShownFirstAndHasItsCause) {
  add_waiting_program();
  write();
  EXPECT_THAT(pprof({"-raw"}),
              AllOf(HasSubstr("samples/count latency/ticks cpu/nanoseconds wait/nanoseconds[dflt]"),
                    HasSubstr(" 8 480000 0 0: "), HasSubstr(" 0 0 3000000 3000000: "),
                    HasSubstr(" 0 0 4000000 0: ")));
  EXPECT_THAT(pprof({"-top"}), AllOf(HasSubstr("of 4ms total"), HasSubstr("3ms 75.00% chase")));
  EXPECT_THAT(pprof({"-top", "-tagfocus=cause=l3"}), HasSubstr("accounting for 1ms"));
}

TEST_F(Pprof, CodeHasItsMappingBuildIdAndInlinedLines) {
  constexpr std::uint64_t kStart = 0x5500'0000'0000;
  const std::string path = program_path("gather");
  const auto program = symbols::locate_binary({.path = path, .from_this_machine = true}, {}).binary;
  const std::string build_id = program->image()->build_id();
  const std::uint64_t bytes = std::filesystem::file_size(path);
  builder.mmap(1, {.pid = kPid,
                   .start = kStart,
                   .length = bytes,
                   .build_id = build_id,
                   .prot = abi::kProtExecute,
                   .path = path});
  for (std::uint64_t offset = 0; offset < bytes; ++offset) {
    const auto symbol =
        program->functions().find(program->image()->address_at_offset(offset).value_or(0));
    if (symbol && symbol->name == "gather") {
      add({.ip = kStart + offset});
    }
  }
  ASSERT_EQ(run("report", "--format pprof -o " + file).status, 0);
  EXPECT_THAT(pprof({"-raw"}),
              AllOf(ContainsRegex("1: 0x550000000000/0x5500[0-9a-f]+/0x0 [^ ]*/gather " + build_id),
                    ContainsRegex("M=1 next_random [^ ]*/known_answer.h:[0-9]+[^\n]*\n"
                                  " gather [^ ]*/gather.c:14")));
  EXPECT_THAT(pprof({"-list=^gather$"}), HasSubstr("state = next_random(state) + table[index];"));
}

// The file at that path is another build, whose names would be wrong.
TEST_F(Pprof, CodeWithNoNameIsLeftForAServerThatHasItsBuildId) {
  builder.mmap(1, {.pid = kPid,
                   .start = 0x40'0000,
                   .length = 0x10000,
                   .build_id = "0123abcd",
                   .prot = abi::kProtExecute,
                   .path = program_path("gather")});
  add({.ip = 0x40'1100});
  add({.ip = 0x10});
  ASSERT_EQ(run("report", "--format pprof -o " + file).status, 0);
  EXPECT_THAT(pprof({"-raw"}), AllOf(HasSubstr("0x401100 M=1 \n"), HasSubstr("gather 0123abcd"),
                                     HasSubstr("in no known mapping")));
}

TEST_F(Pprof, StartsWhenItsFirstSampleWasTaken) {
  add_small_program();
  const std::string input = builder.write(folder / "dated.data");
  const std::array<timespec, 2> written{{{1'700'000'010, 0}, {1'700'000'010, 0}}};
  ASSERT_EQ(::utimensat(AT_FDCWD, input.c_str(), written.data(), 0), 0);
  for (const char* filter : {"", " --time 0,1.5"}) {
    write("-i " + input + filter);
    EXPECT_THAT(pprof({"-raw"}), ContainsRegex("Time: 2023-11-1. ..:..:28 ")) << filter;
  }
}

TEST_F(Pprof, NamesAreValidTextAndCannotSteerATerminal) {
  add_hostile_names();
  write();
  const std::string text = pprof({"-raw"});
  EXPECT_THAT(text, HasSubstr(R"(bad \xff\xc3 bytes \x1b[2J)"));
  EXPECT_THAT(split(text, '\n'), testing::Each(testing::ResultOf(is_plain_ascii, true)));
}

TEST_F(Pprof, AnEmptyProfileIsValid) {
  write();
  EXPECT_THAT(pprof({"-raw"}), HasSubstr("samples/count"));
}

TEST_F(Pprof, TotalsOfRealRecordingsEqualTheReports) {
  SKIP_WITHOUT_RECORDINGS();
  for (const char* name : {"amd-zen4-epyc9254-ibs-c2c-ring.data", "callchain-3.8.data",
                           "intel-skylakesp-8173m-loads-weightstruct.data"}) {
    const std::string input = " -i " + (*recordings_dir() / name).string();
    const auto table = nlohmann::json::parse(output("--format json -s pid" + input))["tables"][0];
    write(input);
    EXPECT_THAT(pprof({"-top", "-sample_index=samples"}),
                HasSubstr("of " + table["samples"].dump() + " total"));
    const std::uint64_t amount = total_amount(*recordings_dir() / name);
    if (table["weight"] != 0) {
      EXPECT_THAT(pprof({"-top"}), HasSubstr("of " + std::to_string(amount) + "cycles total"));
    }
  }
}

TEST_F(Exporting, PprofIsNotWrittenToATerminal) {
  const Descriptor master(::posix_openpt(O_RDWR | O_NOCTTY));
  SKIP_IF(!master || ::grantpt(master.get()) != 0 || ::unlockpt(master.get()) != 0, kConfined)
      << "there are no pseudo-terminals";
  const std::string terminal = ::ptsname(master.get());
  const std::string command = R"("$0" report --format pprof -i "$1" >"$2")";
  for (const Outcome& outcome :
       {report("--format pprof -o " + terminal),
        run_program({"sh", "-c", command, memprof_path(), folder / "perf.data", terminal})}) {
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("the output is a terminal"));
  }
  EXPECT_EQ(report("--format pprof -o /dev/null").status, 0);
}

}  // namespace
}  // namespace memprof::test
