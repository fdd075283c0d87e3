#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "burst_fixture.h"
#include "runahead/interpreter/bits.h"
#include "runahead/measuring/streams.h"

// What a burst notes of the new lines that it comes to. None of it depends on a time.
namespace memprof::runahead {
namespace {

using abi::LineUse;
using testing::Each;
using testing::Field;
using testing::IsEmpty;
using testing::SizeIs;

MATCHER_P(has_flag, flag, "") { return arg.has(flag); }

class Lines : public BurstFixture {
 protected:
  static constexpr std::size_t kNodes = 4096;
  static constexpr std::size_t kNodeBytes = 1024;

  Lines() {
    environment.calibration.cycles_per_microsecond =
        UINT32_MAX;  // so that no burst runs out of time
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, std::mt19937(1));
    for (std::size_t index = 0; index < kNodes; ++index) {
      node(index)[1] = address_of((index + 1) % kNodes);
      table.data<std::uint64_t>()[index] = address_of(index);
    }
  }

  std::uint64_t address_of(std::size_t index) const {
    return data.address() + order[index] * kNodeBytes;
  }
  std::uint64_t* node(std::size_t index) {
    return data.data<std::uint64_t>() + order[index] * kNodeBytes / 8;
  }

  // Those in `data`, but for the first few, which show nothing of where they came from.
  std::vector<LineUse> lines_of(const void* code, std::uint64_t rdi, std::uint64_t rsi = 0) {
    std::vector<LineUse> lines;
    for (const LineUse& use : run(code, rdi, rsi).lines.subspan(4)) {
      if (use.address - data.address() < kNodes * kNodeBytes) {
        lines.push_back(use);
      }
    }
    EXPECT_THAT(lines, SizeIs(testing::Ge(8)));
    return lines;
  }

  Mapping data{kNodes * kNodeBytes};
  Mapping table{kNodes * 8};
  std::array<std::size_t, kNodes> order{};
};

SNIPPET(two_fields,
        "1: add (%rdi), %rax; add 24(%rdi), %ebx; mov $8, %ecx; 2: dec %ecx; jnz 2b; add %rsi, "
        "%rdi; jmp 1b");

TEST_F(Lines, AStrideHasItsStepAndTheBytesThatItUses) {
  const std::vector<LineUse> lines = lines_of(two_fields, data.address(), 256);
  EXPECT_THAT(lines, Each(AllOf(has_flag(LineUse::kInScan), Field(&LineUse::step, 256),
                                Field(&LineUse::depth, 0))));
  EXPECT_TRUE(lines.front().has(LineUse::kWhole));
  EXPECT_EQ(lines.front().used_bytes, 0x0f0000ff);
}

TEST(Streams, InstructionsThatHashAlikeKeepTheirSteps) {
  constexpr std::uint64_t kFirst = 0x401000;
  std::uint64_t second = kFirst + 1;
  while (slot_of(second, 1 << 16) != slot_of(kFirst, 1 << 16)) {
    ++second;
  }
  const auto streams = std::make_unique<Streams>();
  streams->begin_burst();
  streams->note_access(kFirst, 0x1000);
  streams->note_access(second, 0x9000);
  EXPECT_EQ(streams->note_access(kFirst, 0x1008).stride, 8);
  EXPECT_EQ(streams->note_access(second, 0x9040).stride, 64);
}

SNIPPET(every_word, "1: add (%rdi), %rax; add $8, %rdi; jmp 1b");

TEST_F(Lines, ALineThatAScanEntersOrLeavesPartWayIsNotWhole) {
  const Burst burst = run(every_word, data.address() + 40);
  EXPECT_FALSE(burst.lines.front().has(LineUse::kWhole));
  EXPECT_GT(std::ranges::count_if(burst.lines, [](auto& use) { return use.has(LineUse::kWhole); }),
            8);
  for (const LineUse& use : burst.lines) {
    EXPECT_TRUE(!use.has(LineUse::kWhole) || use.used_bytes == UINT64_MAX);
  }
}

TEST_F(Lines, LinesThatRecurAreNotNoted) {
  EXPECT_THAT(run(two_fields, data.address(), 0).lines, SizeIs(1));
  EXPECT_THAT(run(two_fields, data.address(), 0).lines, IsEmpty());
}

SNIPPET(walk_list, "1: add (%rdi), %rax; mov 8(%rdi), %rdi; jmp 1b");
SNIPPET(walk_by_stack, "1: add (%rdi), %rax; mov 8(%rdi), %rdx; push %rdx; pop %rdi; jmp 1b");

TEST_F(Lines, AListFeedsItselfThroughRegistersOrTheStack) {
  for (const char* code : {walk_list, walk_by_stack}) {
    forget_earlier_bursts();
    const std::vector<LineUse> lines = lines_of(code, address_of(0));
    EXPECT_THAT(lines,
                Each(AllOf(has_flag(LineUse::kFeedsItself), Not(has_flag(LineUse::kHashed)))));
    EXPECT_EQ(lines[3].depth, 7);
  }
}

// Each node holds the next one's index. The input picks one of its eight copies.
SNIPPET(walk_by_index, "1: mov 16(%rdi), %edi; shl $10, %rdi; add %rsi, %rdi; jmp 1b");
SNIPPET(walk_with_input,
        "1: add $3, %ecx; and $7, %ecx; mov 16(%rdi), %edi; lea (%rcx,%rdi,8), %rdi; shl $7, %rdi; "
        "add %rsi, %rdi; jmp 1b");

TEST_F(Lines, AWalkIsSteeredIfNoOneWordGivesTheNextAddress) {
  for (std::size_t index = 0; index < kNodes; ++index) {
    for (std::size_t input = 0; input < 8; ++input) {
      node(index)[input * 16 + 2] = order[(index + 1) % kNodes];
    }
  }
  for (const char* code : {walk_list, walk_by_index}) {
    forget_earlier_bursts();
    EXPECT_THAT(lines_of(code, address_of(0), data.address()),
                Each(AllOf(has_flag(LineUse::kFeedsItself), Not(has_flag(LineUse::kSteered)))));
  }
  forget_earlier_bursts();
  const std::vector<LineUse> lines = lines_of(walk_with_input, address_of(0), data.address());
  EXPECT_GT(std::ranges::count_if(lines, [](auto& use) { return use.has(LineUse::kSteered); }),
            std::ssize(lines) * 3 / 4);
}

SNIPPET(walk_hashed, "1: mov 8(%rdi), %rdi; xor %rsi, %rdi; jmp 1b");

TEST_F(Lines, AnAddressThatIsHashedIsNoLink) {
  EXPECT_THAT(lines_of(walk_hashed, address_of(0)), Each(has_flag(LineUse::kHashed)));
}

SNIPPET(walk_by_stored_hash, "1: mov 8(%rdi), %rdx; xor $85, %rdx; push %rdx; pop %rdi; jmp 1b");

TEST_F(Lines, AValueIsFollowedThroughMemory) {
  for (std::size_t index = 0; index < kNodes; ++index) {
    node(index)[1] ^= 85;
  }
  EXPECT_THAT(lines_of(walk_by_stored_hash, address_of(0)),
              Each(AllOf(has_flag(LineUse::kHashed), Field(&LineUse::depth, testing::Gt(0)))));
}

// Each node holds the next one's place in the table.
SNIPPET(walk_by_look_ups, "1: mov 16(%rdi), %rdx; xor $8, %rdx; mov (%rsi,%rdx), %rdi; jmp 1b");

TEST_F(Lines, ObjectsThatAreLookedUpOneAfterAnotherAreNoList) {
  for (std::size_t index = 0; index < kNodes; ++index) {
    node(index)[2] = (index * 1237 + 571) % kNodes * 8 ^ 8;
  }
  EXPECT_THAT(
      lines_of(walk_by_look_ups, address_of(0), table.address()),
      Each(AllOf(Field(&LineUse::depth, testing::Gt(0)), Not(has_flag(LineUse::kFeedsItself)))));
}

SNIPPET(gather_by_table, "1: mov (%rdi), %rdx; add (%rdx), %rax; add $8, %rdi; jmp 1b");
SNIPPET(prefetched_gather,
        "1: mov 16(%rdi), %rdx; prefetcht0 (%rdx); mov (%rdi), %rdx; add (%rdx), %rax; add $8, "
        "%rdi; jmp 1b");

TEST_F(Lines, AGatherWaitsForNoEarlierMiss) {
  EXPECT_THAT(lines_of(gather_by_table, table.address()),
              Each(AllOf(Field(&LineUse::depth, 0), Not(has_flag(LineUse::kInScan)),
                         Not(has_flag(LineUse::kPrefetched)))));
  forget_earlier_bursts();
  // The table of a burst's lines is lossy, so at some addresses one mark displaces another.
  EXPECT_THAT(lines_of(prefetched_gather, table.address()),
              testing::Contains(Not(has_flag(LineUse::kPrefetched))).Times(testing::Le(3)));
}

SNIPPET(far_prefetched_gather,
        "1: mov 1600(%rdi), %rdx; prefetcht0 (%rdx); mov (%rdi), %rdx; add (%rdx), %rax; add $8, "
        "%rdi; jmp 1b");

TEST_F(Lines, APrefetchIsSeenThoughItIsFurtherAheadThanTheBurstGoes) {
  EXPECT_THAT(lines_of(far_prefetched_gather, table.address()),
              testing::Contains(has_flag(LineUse::kPrefetched)).Times(testing::Ge(20)));
}

SNIPPET(bisect, "1: add (%rdi), %rax; add %rsi, %rdi; shr %rsi; jnz 1b; syscall");

TEST_F(Lines, ABinarySearchHalvesItsStep) {
  EXPECT_THAT(lines_of(bisect, data.address(), 1 << 20), Each(has_flag(LineUse::kHalvesStep)));
}

}  // namespace
}  // namespace memprof::runahead
