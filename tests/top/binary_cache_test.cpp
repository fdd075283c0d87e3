#include "memprof/access/binary_cache.h"

#include <gtest/gtest.h>

#include "support/memprof.h"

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

TEST(SharedBinariesBound, OnlyTheLatestIdleOnesStayAndAllThatAreInUse) {
  const symbols::ElfFile file = symbols::ElfFile::open(program_path("gather")).value();
  access::BinaryCache cache(2 * file.stamp().size);
  const auto use = [&](const std::string& identity) {
    const auto binary = cache.find(identity);
    binary->load([&] {
      return symbols::Located{
          .binary = std::make_shared<const symbols::Binary>(symbols::BinaryFiles{.image = file})};
    });
    return std::weak_ptr(binary);
  };
  const auto constant = use("constant");
  std::vector<std::weak_ptr<access::LoadedBinary>> passing;
  for (const char* const identity : {"a", "b", "c", "d", "e"}) {
    use("constant");
    passing.push_back(use(identity));
    cache.begin_recording();
  }
  EXPECT_FALSE(constant.expired());
  for (std::size_t index = 0; index < passing.size(); ++index) {
    EXPECT_EQ(passing[index].expired(), index < 2) << index;
  }
}

}  // namespace
}  // namespace memprof::test
