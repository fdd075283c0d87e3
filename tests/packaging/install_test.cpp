#include <filesystem>

#include <gmock/gmock.h>

#include "support/host_checks.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

TEST(Install, WorksFromAPrefixThatWasMovedAndIsReachedByALink) {
  SKIP_IF(!emulator().empty(), kEmulated) << "an emulated memprof cannot record";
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

  SKIP_WITHOUT_AGENT();
  if (!kHasProbe || kernel_is_before(5, 10)) {
    SKIP_WITHOUT_TIMER();
  }
  const Outcome recorded =
      run_program({root / "link", "record", "--", "cat", "/proc/self/maps"}, root.path());
  EXPECT_THAT(recorded.out, HasSubstr("/moved/lib/memprof/libmemprof-agent.so")) << recorded.err;
  EXPECT_EQ(run_program({root / "link", "report"}, root.path()).status, 0);
}

}  // namespace
}  // namespace memprof::test
