#include <sys/stat.h>

#include <gmock/gmock.h>

#include "fixture.h"

namespace memprof::symbols {
namespace {

using testing::HasSubstr;

class JitMap : public testing::Test, protected FakeMachine {
 protected:
  std::string function_at(std::uint64_t address, bool from_this_machine = true) const {
    const Located located = locate_jit_code(
        {.pid = 77, .from_this_machine = from_this_machine, .recording_ended = recording_ended},
        paths);
    return located.binary ? name_at(located.binary->functions(), address) : located.cause;
  }

  std::optional<FileTime> recording_ended;
};

TEST_F(JitMap, ReadsEachRuntimesSpelling) {
  root.write("tmp/perf-77.map",
             "\xef\xbb\xbf"
             "1000 10 LazyCompile:*main app.js:1\r\n"
             "0x0000000000002000 0x0000000000000020 int Foo.bar(int, long)\n"
             "a line of something else\n"
             "3A00\t1F\tpy::run:/app.py\n"
             "4000 10");
  EXPECT_EQ(function_at(0x100f), "LazyCompile:*main app.js:1");
  EXPECT_EQ(function_at(0x1010), "");
  EXPECT_EQ(function_at(0x201f), "int Foo.bar(int, long)");
  EXPECT_EQ(function_at(0x3a1e), "py::run:/app.py");
  EXPECT_EQ(function_at(0x4000), "");
}

TEST_F(JitMap, LaterEntriesWin) {
  root.write("tmp/perf-77.map", "1010 10 oldest\n1000 100 older\n1080 10 newest\n");
  EXPECT_EQ(function_at(0x1010), "older");
  EXPECT_EQ(function_at(0x1080), "newest");
  EXPECT_EQ(function_at(0x1090), "older");
}

TEST_F(JitMap, LooksInsideAContainerUnderItsOwnPid) {
  root.write("tmp/perf-77.map", "1000 10 outside\n");
  root.write("proc/77/status", "Name:\tnode\nNSpid:\t77\t12\t1\n");
  root.write("proc/77/root/tmp/perf-1.map", "1000 10 inside\n");
  EXPECT_EQ(function_at(0x1000), "inside");
}

TEST_F(JitMap, ForAnotherMachineLooksOnlyUnderSymfs) {
  root.write("tmp/perf-77.map", "1000 10 local\n");
  EXPECT_EQ(function_at(0x1000, false), "");
  paths.symfs = root / "symfs";
  root.write("symfs/tmp/perf-77.map", "1000 10 copied\n");
  EXPECT_EQ(function_at(0x1000, false), "copied");
}

TEST_F(JitMap, IsNotBelievedIfALaterProcessWithThePidWroteIt) {
  root.write("tmp/perf-77.map", "1000 10 main\n");
  root.write("proc/stat", "cpu 1 2 3\nbtime 1000\n");
  root.write("proc/77/stat", "77 (a b) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 100000 0\n");
  recording_ended = {2001, 0};
  EXPECT_EQ(function_at(0x1000), "main");
  recording_ended = {1999, 0};
  EXPECT_THAT(function_at(0x1000), HasSubstr("another with the same pid"));
}

TEST_F(JitMap, ExplainsAMapThatIsOfNoUse) {
  const std::string path = root.write("tmp/perf-77.map", "nothing useful\n");
  EXPECT_THAT(function_at(0), HasSubstr("START SIZE NAME"));
  std::filesystem::resize_file(path, std::uint64_t{2} << 30);
  EXPECT_THAT(function_at(0), HasSubstr("over 1 GiB"));
  std::filesystem::remove(path);
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT(function_at(0), HasSubstr("Not a regular file"));
}

}  // namespace
}  // namespace memprof::symbols
