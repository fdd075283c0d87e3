#include <fmt/format.h>

#include "code/code_fixture.h"
#include "memprof/freestanding/eligibility.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kHeapCells = "Cell[1048576] allocated at walkers.c:19";

struct Toolchain {
  std::string compiler;
  std::string language;
  std::string linker;

  friend void PrintTo(const Toolchain& tools, std::ostream* out) { *out << tools.compiler; }
};

class LoadedCode : public RecordedCode, public testing::WithParamInterface<Toolchain> {
 protected:
  void SetUp() override {
    RecordedCode::SetUp();
    SKIP_WITHOUT_TOOL(GetParam().compiler);
    SKIP_WITHOUT_TOOL("ld." + GetParam().linker);
  }

  // Both `loading` and libwalkers.so have the walkers.
  void build(const std::string& flags = "", const std::string& program_flags = "") const {
    const auto& [compiler, language, linker] = GetParam();
    const std::string line = fmt::format("{} -O2 -g -fPIC -fuse-ld={} -Wl,--build-id {} -x {} {}",
                                         compiler, linker, flags, language, source("walkers.c"));
    run_shell(fmt::format(
        "{0} -shared -Wl,-Bsymbolic -o libwalkers.so && {0} {1} {2} -rdynamic -ldl -o loading",
        line, source("loading.c"), program_flags));
  }

  // With each backend, and then attached.
  void expect_names(const Words& line, const std::string& code, const std::string& data) {
    for (const std::string& backend : backends()) {
      SCOPED_TRACE(line[1] + " with " + backend);
      record_with(backend, line);
      EXPECT_EQ(hottest("sym,dso"), code);
      EXPECT_THAT(warnings, Not(HasSubstr("no names")));
      expect_data(data);
    }
    if (data != kHeapCells) {
      SCOPED_TRACE(line[1] + " with -p");
      const auto program = start_walking(line);
      attach(*program);
      EXPECT_EQ(hottest("sym,dso"), code);
      expect_data(data);
    }
  }
};

// GNU ld gives a .bss that is aligned to more than a page a segment of its own.
TEST_P(LoadedCode, AnAlignedBssHasItsVariables) {
  build("-DALIGNMENT=0x20000");
  expect_names({"./loading", "linked_in", "walk_bss"}, "walk_bss|loading", "zeroed_cells");
  expect_names({"./loading", "plain", "walk_bss"}, "walk_bss|libwalkers.so",
               "zeroed_cells in libwalkers.so");
}

TEST_P(LoadedCode, LargeDataHasItsVariables) {
  SKIP_IF(!kHasProbe, kArchitecture) << "only x86-64 has the medium code model";
  build("-mcmodel=medium -DALIGNMENT=0x20000", "-no-pie");
  expect_names({"./loading", "linked_in", "walk_bss"}, "walk_bss|loading", "zeroed_cells");
}

TEST_P(LoadedCode, TextThatMovesToAnonymousMemoryKeepsItsNames) {
  build();
  expect_names({"./loading", "moved_linked_in", "walk_bss"}, "walk_bss|loading", "zeroed_cells");
  expect_names({"./loading", "moved", "walk_bss"}, "walk_bss|libwalkers.so",
               "zeroed_cells in libwalkers.so");
}

TEST_P(LoadedCode, GeneratedCodeDoesNotInheritTheNamesOfAnUnloadedLibrary) {
  build();
  for (const std::string& backend : backends()) {
    record_with(backend, {"./loading", "replaced", "walk_bss"});
    EXPECT_EQ(hottest("sym,dso"), "in [JIT]|[JIT]") << backend;
  }
}

TEST_P(LoadedCode, ALibraryWithNoPathOrDeepBindingHasItsFunctionsAndHeapSites) {
  build();
  expect_names({"./loading", "unlinked", "walk_heap"}, "walk_heap|unpacked.so", kHeapCells);
  expect_names({"./loading", "memfd_closed", "walk_heap"}, "walk_heap|memfd:unpacked", kHeapCells);
  expect_names({"./loading", "deep", "walk_heap"}, "walk_heap|libwalkers.so", kHeapCells);
}

TEST_P(LoadedCode, AProgramStartedThroughTheLoaderTakesTheAgent) {
  build();
  const std::string loader = freestanding::own_loader_path();
  // The loader needs no permission to execute it.
  run_shell("chmod -x loading");
  expect_names(
      {loader, "--inhibit-cache", "--library-path", ".", "./loading", "linked_in", "walk_heap"},
      "walk_heap|loading", kHeapCells);
  for (const Words& line :
       {Words{loader, "./loading", "linked_in", "walk_heap"},
        Words{"sh", "-c", "exec " + loader + " ./loading linked_in walk_heap"}}) {
    EXPECT_THAT(record_with("auto", line).err, Not(testing::ContainsRegex("no probe|not sampled")));
    expect_data(kHeapCells);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Toolchains, LoadedCode,
    testing::Values(Toolchain{"cc", "c", "bfd"}, Toolchain{"c++", "c++", "gold"},
                    Toolchain{"clang", "c", "lld"}, Toolchain{"clang++", "c++", "mold"}),
    [](const testing::TestParamInfo<Toolchain>& each) {
      return fmt::format("{}_{}", each.param.compiler.starts_with("clang") ? "clang" : "gcc",
                         each.param.linker);
    });

class CodeWithNoPath : public RecordedCode {
 protected:
  void build(const std::string& flags = "-Wl,--build-id") const {
    run_shell(fmt::format("cc -O2 -g -shared -fPIC {} {} -o libwalkers.so && cc {} -ldl -o loading",
                          flags, source("walkers.c"), source("loading.c")));
  }
};

TEST_F(CodeWithNoPath, OfAnAttachedProcessIsNamedWhileThatRunsAndIsNeverCopied) {
  build();
  auto program = start_walking({"./loading", "memfd", "walk_bss"});
  attach(*program);
  EXPECT_EQ(hottest("sym"), "walk_bss");
  expect_data("zeroed_cells");
  program.reset();
  EXPECT_FALSE(std::filesystem::exists(folder / "cache"));
  EXPECT_EQ(hottest("sym"), "in memfd:unpacked");
  EXPECT_THAT(warnings, HasSubstr("it was loaded from a memfd; report while the process runs"));
}

TEST_F(CodeWithNoPath, IsNotCopiedAgainstTheUsersWish) {
  build();
  record_with("timer", {"-N", "./loading", "unlinked", "walk_bss"});
  EXPECT_FALSE(std::filesystem::exists(folder / "cache"));
  EXPECT_EQ(hottest("sym"), "in unpacked.so");
  EXPECT_THAT(warnings, testing::ContainsRegex("no names from .*unpacked.so"));
}

TEST_F(CodeWithNoPath, NeedsABuildIdAndSaysSo) {
  build("-Wl,--build-id=none");
  record_with("timer", {"./loading", "memfd", "walk_bss"});
  EXPECT_EQ(hottest("sym"), "in memfd:unpacked");
  EXPECT_THAT(warnings, HasSubstr("it was loaded from a memfd; link it with --build-id"));
}

TEST_F(RecordedCode, AProgramStartedThroughTheLoaderHasItsThreadLocals) {
  folder.write("local.c",
               "#include \"walk.h\"\n__thread struct Cell own_cells[kCells];\n"
               "int main(void) { return walk(own_cells) == 1; }\n");
  run_shell("cc -O2 -g -fPIE -pie -I " + source("") + " local.c -o local");
  record_with("timer", {freestanding::own_loader_path(), "./local"});
  expect_data("thread-local own_cells");
}

TEST_F(RecordedCode, TheLoaderIsJudgedByTheProgramThatItIsGiven) {
  using freestanding::UnsampledReason;
  const char* const loader = freestanding::own_loader_path();
  const auto check = [&](const char* path, std::vector<const char*> arguments) {
    arguments.insert(arguments.begin(), path);
    arguments.push_back(nullptr);
    return freestanding::check_program(AT_FDCWD, path, freestanding::own_loader(),
                                       arguments.data());
  };
  const std::string is_static = program_path("static_exit");
  EXPECT_EQ(check(loader, {"--argv0", "--list", "/bin/sh", "--list"}), std::nullopt);
  EXPECT_EQ(check(loader, {is_static.c_str()}), UnsampledReason::kStatic);
  EXPECT_EQ(check(loader, {"--preload", "libasan.so.8", "/bin/sh"}), UnsampledReason::kSanitizer);
  EXPECT_EQ(check(loader, {"/dev/null"}), UnsampledReason::kUnreadable);
  EXPECT_EQ(check(loader, {"--list", "/bin/sh"}), UnsampledReason::kOther);
  EXPECT_EQ(check(loader, {"--library-path"}), UnsampledReason::kOther);
  std::filesystem::copy_file(loader, folder / "bundled");
  EXPECT_EQ(check((folder / "bundled").c_str(), {"/bin/sh"}), UnsampledReason::kOtherLibc);
}

}  // namespace
}  // namespace memprof::test
