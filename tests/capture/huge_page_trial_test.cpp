#include "enrichers/huge_page_trial.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <gtest/gtest.h>

#include "memprof/abi/data_source.h"
#include "support/skip.h"
#include "support/temp_dir.h"

namespace memprof::test {
namespace {

class PageTrialTest : public testing::Test {
 protected:
  // A second of CPU time, with this many of its 1,000 accesses missing the TLB.
  perfdata::PageTrial trial_with(const char* enabled, int misses) {
    const std::string folder = "sys/kernel/mm/transparent_hugepage/";
    root.write(folder + "enabled", enabled);
    root.write(folder + "hpage_pmd_size", "2097152\n");
    root.write(folder + "use_zero_page", "1\n");
    capture::HugePageTrial trial(host::HostPaths{root.path()});
    for (int index = 0; index < 1000; ++index) {
      trial.add_tick({.period = 1'000'000});
      trial.add_access(
          {.data_src =
               abi::DataSource{.dtlb = index < misses ? abi::kTlbMiss : abi::kTlbHit}.pack()});
    }
    return trial.run(0);
  }

  TempDir root;
};

TEST_F(PageTrialTest, NothingIsTimedWithFewMissesOrWithoutHugePages) {
  EXPECT_EQ(trial_with("always [madvise] never\n", 5),
            (perfdata::PageTrial{.mode = "madvise", .huge_page_bytes = 2 << 20}));
  EXPECT_EQ(trial_with("always madvise [never]\n", 500),
            (perfdata::PageTrial{.mode = "never", .huge_page_bytes = 2 << 20}));
}

TEST_F(PageTrialTest, AGuestThatReturnsFreePagesIsNoted) {
  const char* const order = "sys/module/page_reporting/parameters/page_reporting_order";
  root.write(order, "4294967295\n");
  EXPECT_FALSE(trial_with("[never]", 0).returns_free_pages);
  root.write(order, "9\n");
  EXPECT_TRUE(trial_with("[never]", 0).returns_free_pages);
}

TEST_F(PageTrialTest, SmallPagesAreNotTakenForHugeOnes) {
  SKIP_IF(!std::filesystem::exists("/sys/kernel/mm/transparent_hugepage") ||
              ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) != 0,
          kConfined)
      << "there are no transparent huge pages to turn off";
  const perfdata::PageTrial trial = trial_with("always [madvise] never\n", 500);
  ::prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
  EXPECT_GT(trial.small_faults_ns, 0);
  EXPECT_GT(trial.kept_small_faults_ns, 0);
  EXPECT_EQ(trial.slowest_huge_fault_ns, 0);
  EXPECT_EQ(trial.huge_walk_ps, 0);
}

}  // namespace
}  // namespace memprof::test
