#include "memprof/capture/ring_sizes.h"

#include <gtest/gtest.h>

#include "memprof/base/error.h"

namespace memprof::capture {
namespace {

constexpr std::uint64_t kSmallPage = 4096;

RingDemand demand_of(std::size_t cpus, bool traces = false, std::uint64_t page = kSmallPage) {
  return {.cpus = cpus, .traces = traces, .page_size = page, .memory_size = 64ULL << 30};
}

TEST(RingRequest, IsPagesOrASize) {
  EXPECT_EQ(parse_ring_request("128", kSmallPage).data, 512 << 10);
  for (const char* text : {"4M", "4m", "4MB", "4 MiB", " 4096K ", "4194304B"}) {
    EXPECT_EQ(parse_ring_request(text, kSmallPage).data, 4 << 20) << text;
  }
  const RingRequest aux_only = parse_ring_request(",1G", kSmallPage);
  EXPECT_EQ(aux_only.data, std::nullopt);
  EXPECT_EQ(aux_only.aux, 1 << 30);
}

TEST(RingRequest, RefusesWhatIsNoSize) {
  for (const char* text :
       {"", ",", "0", "-1", "M", "4X", "1.5M", "1,2,3", "2G", "18446744073709551615G"}) {
    EXPECT_THROW(parse_ring_request(text, kSmallPage), UsageError) << text;
  }
}

TEST(RingSizes, AreAPowerOfTwoPages) {
  EXPECT_EQ(first_ring_sizes({.data = 3 * kSmallPage}, demand_of(2)), (RingSizes{16 << 10, 0}));
  EXPECT_EQ(first_ring_sizes({.data = 1, .aux = 1}, demand_of(2, true, 64 << 10)),
            (RingSizes{64 << 10, 128 << 10}));
}

TEST(RingSizes, FitEveryUsersAllowanceOnALargeMachine) {
  EXPECT_EQ(first_ring_sizes({}, demand_of(2)).data, 2 << 20);
  EXPECT_EQ(first_ring_sizes({}, demand_of(384)).data, 512 << 10);
}

TEST(RingSizes, LeaveTheMachineMostOfItsMemory) {
  EXPECT_EQ(first_ring_sizes({.data = 1 << 30}, demand_of(64)).data, 256 << 20);
}

TEST(RingSizes, ShrinkToAFloorWithTheTraceTheLarger) {
  RingSizes sizes = first_ring_sizes({}, demand_of(2, true));
  while (const auto smaller = smaller_ring_sizes(sizes, kSmallPage)) {
    ASSERT_LT(smaller->data + smaller->aux, sizes.data + sizes.aux);
    ASSERT_GE(smaller->aux, smaller->data);
    sizes = *smaller;
  }
  EXPECT_EQ(sizes, (RingSizes{16 << 10, 16 << 10}));
}

}  // namespace
}  // namespace memprof::capture
