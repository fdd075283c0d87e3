#include "memprof/symbols/locate.h"

#include <sys/stat.h>

#include <gmock/gmock.h>

#include "fixture.h"
#include "memprof/symbols/build_id.h"
#include "support/run_program.h"
#include "support/skip.h"

namespace memprof::symbols {
namespace {

using testing::HasSubstr;

class Locate : public testing::Test, protected FakeMachine {
 protected:
  Located locate() const { return locate_binary(recorded, paths); }

  // "plain" if the program's names were found, and otherwise the cause, if there is one.
  std::string outcome(const std::string& fixture = "pie") const {
    const Located located = locate();
    EXPECT_EQ(located.binary == nullptr, !located.remedy.empty());
    return located.binary ? name_at(located.binary->functions(), facts_of(fixture).at("plain"))
                          : located.cause;
  }

  // Leaves the program stripped, and returns its debug file.
  std::string split_debug_info(const std::string& fixture, const std::string& debug_path) const {
    const std::string program = install(fixture, "bin/app");
    std::string debug = root.write(debug_path, "");
    run_tool({"objcopy", "--only-keep-debug", program, debug});
    run_tool({"objcopy", "--strip-all", "--add-gnu-debuglink=" + debug, program});
    return debug;
  }

  std::string debug_store_path() const {
    return "usr/lib/debug/" + build_id_entry(recorded.build_id) + ".debug";
  }

  RecordedFile recorded{.path = "/bin/app",
                        .build_id = read_build_id(fixture_path("pie")),
                        .pid = 77,
                        .from_this_machine = true};
};

TEST_F(Locate, FindsTheBuildIdInEveryPlace) {
  paths.symfs = root / "symfs/";
  install("rebuilt", "bin/app");
  for (const std::string& place :
       std::vector<std::string>{"symfs/bin/app", "symfs/app", "proc/77/root/bin/app", "proc/77/exe",
                                "cache/" + build_id_entry(recorded.build_id) + "/elf", "bin/app"}) {
    const std::string path = install("pie", place);
    EXPECT_EQ(outcome(), "plain") << place;
    std::filesystem::remove(path);
  }
}

TEST_F(Locate, UsesAKeptCopyOfARebuiltFileWhenAsked) {
  install("rebuilt", "bin/app");
  const std::string copy = kept_binary_path("kept", recorded.build_id);
  install("pie", copy);
  EXPECT_THAT(outcome(), HasSubstr("rebuilt since the recording"));
  EXPECT_THAT(locate().remedy, HasSubstr("--kept-binaries"));
  paths.use_kept_binaries = true;
  EXPECT_EQ(outcome(), "plain");
  install("rebuilt", copy);
  EXPECT_THAT(outcome(), HasSubstr("rebuilt since the recording"));
}

TEST_F(Locate, GivesNoNamesFromAnotherBuild) {
  install("rebuilt", "bin/app");
  EXPECT_THAT(outcome(), HasSubstr("rebuilt since the recording"));
  paths.symfs = root / "symfs";
  install("no_build_id", "symfs/bin/app");
  EXPECT_THAT(outcome(), HasSubstr("the copy under --symfs is not the build"));
}

TEST_F(Locate, SaysWhyAFileIsOfNoUse) {
  EXPECT_EQ(outcome(), "the file is missing");
  const std::string path = root.write("bin/app", "#!/bin/sh\n");
  EXPECT_THAT(outcome(), HasSubstr("not a little-endian ELF"));
  std::filesystem::remove(path);
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT(outcome(), HasSubstr("Not a regular file"));
}

TEST_F(Locate, UsesADeletedPathOnlyWithProof) {
  recorded.path += " (deleted)";
  EXPECT_EQ(outcome(), "the file has been deleted");
  install("pie", "bin/app");
  EXPECT_EQ(outcome(), "plain");
  recorded.build_id.clear();
  EXPECT_THAT(outcome(), HasSubstr("replaced"));
}

TEST_F(Locate, WithoutABuildIdGoesByInodeAndTime) {
  const std::string path = install("pie", "bin/app");
  // As `cp -p` leaves it: the time of modification says nothing of when it came.
  std::filesystem::last_write_time(path,
                                   std::filesystem::last_write_time(path) - std::chrono::hours(1));
  struct stat stamp{};
  ASSERT_EQ(::stat(path.c_str(), &stamp), 0);
  recorded.build_id.clear();
  recorded.inode = stamp.st_ino;
  recorded.recording_ended = {stamp.st_ctim.tv_sec, stamp.st_ctim.tv_nsec};
  EXPECT_EQ(outcome(), "plain");
  --recorded.recording_ended->second;
  EXPECT_THAT(outcome(), HasSubstr("rebuilt or replaced"));
  recorded.recording_ended.reset();
  recorded.inode = stamp.st_ino + 1;
  EXPECT_THAT(outcome(), HasSubstr("rebuilt or replaced"));
}

TEST_F(Locate, WithoutABuildIdPrefersTheViewOfTheProcess) {
  install("native.so", "bin/app");
  const std::string inside = install("pie", "proc/77/root/bin/app");
  recorded.build_id.clear();
  EXPECT_EQ(outcome(), "plain");
  recorded.inode = ElfFile::open(inside).value().stamp().inode;
  EXPECT_EQ(outcome(), "plain");
}

TEST_F(Locate, WithoutABuildIdLendsNothingToAnotherMachine) {
  install("pie", "bin/app");
  recorded = {.path = "/bin/app", .pid = 77};
  EXPECT_THAT(outcome(), HasSubstr("another machine"));
  paths.symfs = root.path();
  EXPECT_EQ(outcome(), "plain");
}

TEST_F(Locate, FindsAShortBuildIdThatPerfPadded) {
  const std::string id = read_build_id(fixture_path("native.so"));
  install("native.so", "cache/" + build_id_entry(id) + "/elf");
  recorded.build_id = id + "00000000";
  EXPECT_NE(locate().binary, nullptr);
}

TEST_F(Locate, FindsADebugFileByBuildIdOrByLink) {
  const std::string debug = test::read_file(split_debug_info("pie", "elsewhere/app.debug"));
  EXPECT_EQ(outcome(), "");
  for (const std::string& place : std::vector<std::string>{
           debug_store_path(), "proc/77/root/" + debug_store_path(), "bin/app.debug",
           "bin/.debug/app.debug", "usr/lib/debug/bin/app.debug"}) {
    const std::string path = root.write(place, debug);
    EXPECT_EQ(outcome(), "plain") << place;
    EXPECT_EQ(locate().binary->source_frames(facts_of("pie").at("call")).size(), 3U) << place;
    install("rebuilt", place);
    EXPECT_EQ(outcome(), "") << place;
    std::filesystem::remove(path);
  }
}

TEST_F(Locate, ChecksALinkedDebugFileByChecksumWithoutABuildId) {
  recorded.build_id.clear();
  const std::string debug = split_debug_info("no_build_id", "bin/app.debug");
  EXPECT_EQ(outcome("no_build_id"), "plain");
  root.write("bin/app.debug", test::read_file(debug) + "changed");
  EXPECT_EQ(outcome("no_build_id"), "");
}

TEST_F(Locate, DoesNotTakeADebugFileForTheProgram) {
  split_debug_info("pie", debug_store_path());
  std::filesystem::remove(root / "bin/app");
  EXPECT_EQ(outcome(), "the file is missing");
}

TEST_F(Locate, FollowsDwzSupplements) {
  SKIP_WITHOUT_TOOL("dwz");
  recorded.build_id = read_build_id(fixture_path("fixed_dwarf4"));
  const std::uint64_t call = facts_of("fixed_dwarf4").at("call");
  const std::vector<SourceFrame> expected =
      open_binary(fixture_path("fixed_dwarf4")).source_frames(call);
  ASSERT_EQ(expected.size(), 3U);
  for (const char* link : {"/usr/lib/debug/.dwz/shared", "../../.dwz/shared"}) {
    const std::string debug = split_debug_info("fixed_dwarf4", debug_store_path());
    const std::string twin = root.write("twin.debug", test::read_file(debug));
    const std::string shared = root.write("usr/lib/debug/.dwz/shared", "");
    run_tool({"dwz", "-m", shared, "-M", link, debug, twin});
    EXPECT_EQ(locate().binary->source_frames(call), expected) << link;

    std::filesystem::remove(shared);
    ASSERT_EQ(::mkfifo(shared.c_str(), 0600), 0);
    EXPECT_TRUE(locate().binary->source_frames(call).empty()) << link;
    EXPECT_EQ(outcome("fixed_dwarf4"), "plain");
    std::filesystem::remove(shared);
  }
}

TEST_F(Locate, UsesOurVdsoOnlyIfItIsTheRecordedOne) {
  SKIP_IF(!test::emulator().empty(), kEmulated) << "an emulator has no vdso with a build id";
  const std::optional<ElfFile> vdso = own_vdso();
  ASSERT_TRUE(vdso && !vdso->build_id().empty());
  recorded.path = "[vdso]";
  EXPECT_THAT(outcome(), HasSubstr("not the vdso of the running kernel"));
  install("pie", "cache/" + build_id_entry(recorded.build_id) + "/vdso");
  EXPECT_EQ(outcome(), "plain");
  recorded.build_id.clear();
  EXPECT_THAT(outcome(), HasSubstr("no build id"));

  recorded.build_id = vdso->build_id();
  const Located located = locate();
  ASSERT_NE(located.binary, nullptr);
  const SymbolTable& functions = located.binary->functions();
  EXPECT_TRUE(symbol_named(functions, "clock_gettime") ||
              symbol_named(functions, "__kernel_clock_gettime"));
  EXPECT_EQ(located.binary->image()->read(functions[0].start, 1).size(), 1U);
}

}  // namespace
}  // namespace memprof::symbols
