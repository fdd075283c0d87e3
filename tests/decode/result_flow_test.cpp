#include "memprof/decode/result_flow.h"

#include <random>
#include <vector>

#include <gmock/gmock.h>

namespace memprof::decode {
namespace {

using enum ResultFlow::Returned;
using testing::ElementsAre;

constexpr std::uint64_t kStart = 0x1000;

// A call stands between the two pieces.
template <typename Unit>
std::optional<ResultFlow> follow(InstructionSet set, std::vector<Unit> code,
                                 const std::vector<Unit>& call, const std::vector<Unit>& after) {
  code.insert(code.end(), call.begin(), call.end());
  const std::uint64_t return_address = kStart + code.size() * sizeof(Unit);
  code.insert(code.end(), after.begin(), after.end());
  return follow_result(set, std::as_bytes(std::span(code)), kStart, return_address);
}

std::optional<ResultFlow> follow_x86(const std::vector<std::uint8_t>& before,
                                     const std::vector<std::uint8_t>& after) {
  return follow<std::uint8_t>(InstructionSet::kX86, before, {0xe8, 0, 1, 0, 0}, after);
}

std::optional<ResultFlow> follow_arm64(const std::vector<std::uint32_t>& before,
                                       const std::vector<std::uint32_t>& after) {
  return follow<std::uint32_t>(InstructionSet::kArm64, before, {0x94000100}, after);
}

TEST(ResultFlow, APointerIsFollowedThroughTheStackAndPastAnotherCall) {
  // mov %rax, 8(%rsp); call; mov 8(%rsp), %rax; ret
  const auto flow = follow_x86(
      {}, {0x48, 0x89, 0x44, 0x24, 8, 0xe8, 0, 2, 0, 0, 0x48, 0x8b, 0x44, 0x24, 8, 0xc3});
  EXPECT_EQ(flow.value().returned, kYes);
  EXPECT_TRUE(flow->passes_argument_on);
  EXPECT_THAT(flow->kept_at, ElementsAre());
  // call; ret
  EXPECT_EQ(follow_x86({}, {0xe8, 0, 2, 0, 0, 0xc3}).value().returned, kNo);
  // mov %rax, %rdi; jmp elsewhere
  EXPECT_EQ(follow_x86({}, {0x48, 0x89, 0xc7, 0xe9, 0, 2, 0, 0}).value().returned, kPerhaps);
}

TEST(ResultFlow, AConstantOrScaledSizeIsTheFunctionsOwn) {
  EXPECT_FALSE(
      follow_x86({0xbf, 48, 0, 0, 0}, {0xc3}).value().passes_argument_on);  // mov $48, %edi
  EXPECT_FALSE(follow_x86({0x48, 0xc1, 0xe7, 4}, {0xc3}).value().passes_argument_on);  // shl
  // mov %rdi, %rsi; mov $1, %edi
  EXPECT_TRUE(follow_x86({0x48, 0x89, 0xfe, 0xbf, 1, 0, 0, 0}, {0xc3}).value().passes_argument_on);
}

TEST(ResultFlow, AResultGivenThroughAnArgumentIsNotFollowed) {
  EXPECT_FALSE(follow_x86({0x48, 0x8d, 0x7c, 0x24, 8}, {0xc3}));  // lea 8(%rsp), %rdi
}

TEST(ResultFlow, KeepingAPointerDiffersFromWritingThroughIt) {
  // mov %rax, (%rbx); mov %rbx, (%rax); ret
  const auto x86 = follow_x86({}, {0x48, 0x89, 0x03, 0x48, 0x89, 0x18, 0xc3});
  EXPECT_THAT(x86.value().kept_at, ElementsAre(kStart + 5));
  EXPECT_EQ(x86->stores_through, 1);
  // str x0, [x19]; str x19, [x0]; ret
  const auto arm64 = follow_arm64({}, {0xf9000260, 0xf9000013, 0xd65f03c0});
  EXPECT_THAT(arm64.value().kept_at, ElementsAre(kStart + 4));
  EXPECT_EQ(arm64->stores_through, 1);
}

TEST(ResultFlow, AnArm64WrapperReturnsWhatItWasGiven) {
  // stp x29, x30, [sp, #-16]!; mov x29, sp; bl; cbz x0, 1f; ldp x29, x30, [sp], #16; ret; 1: bl
  const auto flow =
      follow_arm64({0xa9bf7bfd, 0x910003fd}, {0xb4000060, 0xa8c17bfd, 0xd65f03c0, 0x94000200});
  EXPECT_EQ(flow.value().returned, kYes);
  EXPECT_TRUE(flow->passes_argument_on);
  // bl; mov x0, #0; ret
  EXPECT_EQ(follow_arm64({}, {0xd2800000, 0xd65f03c0}).value().returned, kNo);
}

TEST(ResultFlow, AnyBytesGiveOnlyPlacesInTheFunction) {
  std::mt19937 random(1);
  std::vector<std::uint8_t> code(64);
  for (int round = 0; round < 2000; ++round) {
    std::ranges::generate(code, [&] { return static_cast<std::uint8_t>(random()); });
    const auto flow = follow_result(round % 2 == 0 ? InstructionSet::kX86 : InstructionSet::kArm64,
                                    std::as_bytes(std::span(code)), kStart, kStart + random() % 80);
    for (const std::uint64_t address : flow.value_or(ResultFlow{}).kept_at) {
      ASSERT_LT(address - kStart, code.size());
    }
  }
}

}  // namespace
}  // namespace memprof::decode
