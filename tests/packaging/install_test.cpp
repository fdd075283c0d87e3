#include <filesystem>

#include <gmock/gmock.h>

#include "support/memprof.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

TEST(Install, WorksFromAPrefixThatWasMovedAndIsReachedByALink) {
  if (!emulator().empty()) {
    GTEST_SKIP() << "an emulated memprof cannot record";
  }
  const TempDir root;
  const Outcome installed =
      run_program({MEMPROF_CMAKE, "--install", binary_dir(), "--prefix", root / "first"});
  ASSERT_EQ(installed.status, 0) << installed.err;
  std::filesystem::rename(root / "first", root / "moved");
  for (const char* file : {"share/man/man1/memprof.1", "share/bash-completion/completions/memprof",
                           "share/doc/memprof/README.md"}) {
    EXPECT_TRUE(std::filesystem::is_regular_file(std::filesystem::path(root / "moved") / file))
        << file;
  }
  std::filesystem::create_symlink(root / "moved/bin/memprof", root / "link");
  EXPECT_THAT(run_program({root / "link", "--version"}).out, testing::StartsWith("memprof 0."));

  if (!std::filesystem::exists(binary_dir() / "lib/memprof")) {
    GTEST_SKIP() << "this architecture has no agent";
  }
  const std::vector<std::string> arguments{"record", "--", "cat", "/proc/self/maps"};
  if (const Outcome built = memprof(arguments, root.path());
      built.out.find("libmemprof-agent") == std::string::npos) {
    GTEST_SKIP() << "this machine cannot record with the agent: " << built.err;
  }
  std::vector<std::string> command{root / "link"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  EXPECT_THAT(run_program(command, root.path()).out,
              HasSubstr("/moved/lib/memprof/libmemprof-agent.so"));
  EXPECT_EQ(run_program({root / "link", "report"}, root.path()).status, 0);
}

}  // namespace
}  // namespace memprof::test
