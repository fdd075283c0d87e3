#include "memprof/access/binary_cache.h"

#include <gtest/gtest.h>

namespace memprof::test {
namespace {

class SharedBinaries : public testing::Test {
 protected:
  // Gives how often it was looked for.
  int use_in(std::uint64_t recordings, const std::string& identity, bool is_there) {
    int searches = 0;
    for (std::uint64_t recording = 0; recording < recordings; ++recording) {
      cache_.begin_recording();
      cache_.find(identity)->load([&] {
        ++searches;
        return symbols::Located{
            .binary = is_there ? std::make_shared<const symbols::Binary>(symbols::SymbolTables{})
                               : nullptr};
      });
    }
    return searches;
  }

  static constexpr std::uint64_t kLong = access::BinaryCache::kRecordingsKept + 2;

 private:
  access::BinaryCache cache_;
};

TEST_F(SharedBinaries, OneIsLoadedOnceWhileItIsUsedAndLetGoAfterwards) {
  EXPECT_EQ(use_in(kLong, "one", true), 1);
  EXPECT_EQ(use_in(1, "other", true), 1);
  EXPECT_EQ(use_in(1, "one", true), 0);
  EXPECT_EQ(use_in(kLong, "other", true), 0);
  EXPECT_EQ(use_in(1, "one", true), 1);
}

TEST_F(SharedBinaries, AMissingOneIsLookedForAgainNowAndThen) {
  EXPECT_EQ(use_in(kLong, "missing", false), 2);
}

}  // namespace
}  // namespace memprof::test
