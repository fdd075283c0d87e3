#include "memprof/capture/kept_binaries.h"

#include <filesystem>

#include <gmock/gmock.h>

#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"
#include "support/memprof.h"

namespace memprof::capture {
namespace {

using testing::HasSubstr;

class KeptBinaries : public testing::Test {
 protected:
  MappedBuild build_of(const std::string& program) const {
    std::filesystem::copy_file(test::program_path(program), root / program);
    return {root / program, symbols::read_build_id(root / program)};
  }
  bool is_kept(const MappedBuild& build) const {
    return symbols::read_build_id(symbols::kept_binary_path(folder, build.build_id)) ==
           build.build_id;
  }

  test::TempDir root;
  std::string folder = root / "cache/memprof";
};

TEST_F(KeptBinaries, OutliveTheOriginalAndArePrivate) {
  const MappedBuild chase = build_of("chase");
  EXPECT_EQ(keep_binaries({&chase, 1}, folder), std::nullopt);
  std::filesystem::remove(chase.path);
  EXPECT_TRUE(is_kept(chase));
  EXPECT_EQ(std::filesystem::status(folder).permissions(), std::filesystem::perms::owner_all);
}

TEST_F(KeptBinaries, LeaveOutTheDistributionsAndWhatWasRebuiltMeanwhile) {
  const std::vector<MappedBuild> builds{{"/bin/sh", symbols::read_build_id("/bin/sh")},
                                        {build_of("chase").path, build_of("gather").build_id}};
  EXPECT_THAT(keep_binaries(builds, folder).value_or(""),
              HasSubstr("chase for diff to use after a rebuild: it was deleted or rebuilt"));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(KeptBinaries, GiveWayOldestFirst) {
  const std::vector<MappedBuild> builds{build_of("chase"), build_of("gather"),
                                        build_of("neighbours")};
  std::uint64_t all_bytes = 0;
  for (const MappedBuild& build : builds) {
    all_bytes += std::filesystem::file_size(build.path);
  }
  for (const std::size_t index : {0, 1, 0, 2}) {
    keep_binaries({&builds[index], 1}, folder, all_bytes - 1);
  }
  EXPECT_TRUE(is_kept(builds[0]));
  EXPECT_FALSE(is_kept(builds[1]));
  EXPECT_TRUE(is_kept(builds[2]));
}

TEST_F(KeptBinaries, AStopDropsALargeCopyThatIsUnderWayButNotASmallOne) {
  const std::vector<MappedBuild> builds{build_of("chase"), build_of("gather")};
  std::filesystem::resize_file(builds[0].path, 2 * kMostKeptBytesAfterStop);
  int asked = 0;
  EXPECT_THAT(
      keep_binaries(builds, folder, kMostKeptBytes, [&] { return ++asked > 3; }).value_or(""),
      HasSubstr("chase for diff to use after a rebuild: memprof was told to stop"));
  EXPECT_TRUE(is_kept(builds[1]));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

TEST_F(KeptBinaries, ShareWhatMayBeCopiedAfterAStop) {
  const std::vector<MappedBuild> builds{build_of("chase"), build_of("gather")};
  std::filesystem::resize_file(builds[0].path, kMostKeptBytesAfterStop);
  keep_binaries(builds, folder, kMostKeptBytes, [] { return true; });
  EXPECT_TRUE(is_kept(builds[0]));
  EXPECT_FALSE(is_kept(builds[1]));
}

TEST_F(KeptBinaries, OneThatIsCutShortWhileItIsCopiedIsNotKept) {
  const MappedBuild chase = build_of("chase");
  std::filesystem::resize_file(chase.path, 8 << 20);
  const auto cut_short = [&] {
    std::filesystem::resize_file(chase.path, 4 << 20);
    return false;
  };
  EXPECT_THAT(keep_binaries({&chase, 1}, folder, kMostKeptBytes, cut_short).value_or(""),
              HasSubstr("rebuilt"));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(KeptBinaries, ThatCannotBeKeptAreSummedUpInOneLineWithARemedy) {
  const std::vector<MappedBuild> builds{build_of("chase"), build_of("gather")};
  EXPECT_THAT(keep_binaries(builds, folder, 100).value_or(""),
              testing::AllOf(HasSubstr("chase (and 1 more)"), HasSubstr("50 B left"),
                             HasSubstr("--symfs")));
  for (const std::string& unusable : {std::string(), root.write("file", ""), root / "file/below"}) {
    EXPECT_THAT(keep_binaries(builds, unusable).value_or(""), HasSubstr("set XDG_CACHE_HOME"))
        << unusable;
  }
}

}  // namespace
}  // namespace memprof::capture
