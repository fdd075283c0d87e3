#include <sys/mman.h>

#include <gmock/gmock.h>

#include "burst_fixture.h"
#include "memprof/runahead/guarded.h"

// Which scans a burst rehearses, and which pages that touches. Its times are a benchmark's
// business.
namespace memprof::runahead {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;
constexpr std::uint64_t kDataBytes = 64 * kMiB;
constexpr std::uint64_t kRowBytes = 8000;

SNIPPET(sum_lines, "1: add (%rdi), %rax; add $64, %rdi; jmp 1b");
SNIPPET(fill_lines, "1: mov %rax, (%rdi); add $64, %rdi; jmp 1b");
SNIPPET(sum_column, "1: add (%rdi), %rax; add $8000, %rdi; jmp 1b");
SNIPPET(sum_tile,
        "1: add (%rdi), %rax; add $8000, %rdi; dec %rsi; jnz 1b;"
        "mov $200, %esi; sub $200 * 8000 - 8, %rdi; jmp 1b");

class Rehearsal : public BurstFixture {
 protected:
  Rehearsal() {
    madvise(data_.data(), kDataBytes, MADV_NOHUGEPAGE);
    allow(kDataBytes);
    environment.calibration.levels.thresholds.l2 = 0;  // so that no array seems cached
    environment.mapping_at = [](std::uint64_t address) {
      return allowed.range.holds(address) ? allowed : ReadableMapping{};
    };
  }

  void allow(std::uint64_t bytes, bool is_anonymous = true) {
    allowed = {{data_.address(), data_.address() + bytes}, is_anonymous};
  }

  bool is_rehearsed(const char* code, std::uint64_t offset, std::uint64_t count = 0) {
    return std::ranges::any_of(run(code, data_.address() + offset, count).stalls,
                               [](const Stall& stall) { return stall.scan.line_time != 0; });
  }
  // Of several bursts, since a busy machine may spoil any one.
  bool is_ever_rehearsed(const char* code, std::uint64_t offset, std::uint64_t step) {
    bool has_been = false;
    for (std::uint64_t burst = 0; burst < 8; ++burst) {
      has_been |= is_rehearsed(code, offset + burst * step);
    }
    return has_been;
  }

  std::ptrdiff_t touched_pages(std::uint64_t start, std::uint64_t end) {
    std::vector<unsigned char> pages((end - start) / kPageBytes);
    EXPECT_EQ(mincore(data_.data() + start, end - start, pages.data()), 0);
    return std::ranges::count(pages, 1, [](unsigned char page) { return page & 1; });
  }

  // Of the pages that bursts every 4 MiB do not come to by themselves.
  std::ptrdiff_t touched_past_bursts() {
    std::ptrdiff_t count = 0;
    for (std::uint64_t start = 0; start < kDataBytes; start += 4 * kMiB) {
      count += touched_pages(start + 16 * kPageBytes, start + 4 * kMiB);
    }
    return count;
  }

  static inline ReadableMapping allowed;

 private:
  Mapping data_{kDataBytes};
};

TEST_F(Rehearsal, IsOfLinesBetweenTwoThatTheInstructionHasLoaded) {
  EXPECT_FALSE(is_rehearsed(sum_lines, 16 * kMiB));
  EXPECT_TRUE(is_ever_rehearsed(sum_lines, 8 * kMiB, -kMiB));
  EXPECT_EQ(touched_pages(16 * kMiB + 16 * kPageBytes, kDataBytes), 0);
}

TEST_F(Rehearsal, FollowsALoadThatOnlyAdvances) {
  EXPECT_TRUE(is_ever_rehearsed(sum_lines, 0, 4 * kMiB));
  EXPECT_GT(touched_past_bursts(), 0);
}

TEST_F(Rehearsal, NeverGoesAheadOfAFirstStore) {
  EXPECT_FALSE(is_ever_rehearsed(fill_lines, 0, 4 * kMiB));
  EXPECT_EQ(touched_past_bursts(), 0);
}

TEST_F(Rehearsal, NeverReadsAFileBetweenTwoArrays) {
  allow(kDataBytes, /*is_anonymous=*/false);
  EXPECT_FALSE(is_ever_rehearsed(sum_lines, 0, 4 * kMiB));
  EXPECT_FALSE(is_ever_rehearsed(sum_lines, 2 * kPageBytes, 4 * kMiB));
  EXPECT_EQ(touched_past_bursts(), 0);
}

TEST_F(Rehearsal, ReadsAFileWhereAColumnWasSeenToGoRound) {
  allow(kDataBytes, /*is_anonymous=*/false);
  bool has_been = false;
  for (std::uint64_t column = 0; column < 16; ++column) {
    const std::uint64_t row = column % 2 != 0 ? 170 : 0;
    has_been |= is_rehearsed(sum_tile, row * kRowBytes + column * 72, 200 - row);
  }
  EXPECT_TRUE(has_been);
  EXPECT_EQ(touched_pages(2 * kMiB, kDataBytes), 0);
}

TEST_F(Rehearsal, ReadsNothingOfAMappingThatIsNotKnown) {
  allow(0);
  EXPECT_FALSE(is_ever_rehearsed(sum_lines, 0, 4 * kMiB));
  EXPECT_EQ(touched_past_bursts(), 0);
}

TEST_F(Rehearsal, StopsAtTheEndOfItsMapping) {
  is_ever_rehearsed(sum_lines, 0, kMiB);
  allow(8 * kMiB + 18 * kPageBytes);
  EXPECT_TRUE(is_ever_rehearsed(sum_lines, 8 * kMiB, kPageBytes / 4));
  EXPECT_EQ(touched_pages(8 * kMiB, kDataBytes), 18);
}

TEST_F(Rehearsal, LapsAWholeColumn) {
  is_rehearsed(sum_column, 2000 * kRowBytes);
  EXPECT_TRUE(is_ever_rehearsed(sum_column, 8, 8));
  EXPECT_GE(touched_pages(0, 16 * kMiB), 2000);
}

TEST_F(Rehearsal, KeepsToTheLengthOfATile) {
  is_rehearsed(sum_tile, 4000 * kRowBytes, 30);
  for (std::uint64_t column = 1; column < 8; ++column) {
    is_rehearsed(sum_tile, 1000 * kRowBytes + column * 72, 30);
  }
  EXPECT_EQ(touched_pages(12 * kMiB, 28 * kMiB), 0);
}

TEST_F(Rehearsal, GivesUpAtPagesThatFault) {
  // A fault takes far longer than this, and a cached line far less.
  environment.calibration.levels.thresholds.l3_or_ram = 100;
  is_rehearsed(sum_column, 4000 * kRowBytes);
  EXPECT_FALSE(is_rehearsed(sum_column, 8));
  EXPECT_EQ(touched_pages(12 * kMiB, 28 * kMiB), 0);
}

}  // namespace
}  // namespace memprof::runahead
