#include "memprof/unwind/sampled_stack.h"

#include <map>
#include <vector>

#include <gmock/gmock.h>

#include "memprof/abi/user_registers.h"
#include "memprof/unwind/walk.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using unwind::FrameRule;
using Chain = std::vector<std::uint64_t>;

constexpr std::uint64_t kUser = abi::kContextUser;
constexpr std::uint64_t kTop = 0x7000;

// Each function has 0x100 bytes, and one rule throughout.
class SampledStack : public testing::Test {
 protected:
  enum Place : std::uint16_t {
    kStart = 0x110,
    kMain = 0x210,
    kLeaf = 0x310,
    kOther = 0x410,
    kJit = 0x510
  };

  static FrameRule x86_frame(std::int16_t words) {
    return {.kind = FrameRule::kDirect, .base = 7, .return_address = -1, .cfa = words};
  }
  FrameRule& rule_of(Place place) { return rules[place / 0x100]; }

  SampledStack() {
    rule_of(kStart) = {.kind = FrameRule::kOutermost};
    rule_of(kMain) = x86_frame(2);
    rule_of(kLeaf) = x86_frame(1);
    rule_of(kOther) = x86_frame(2);
    rule_of(kJit) = {};
  }

  Chain unwound(unwind::Architecture architecture, const Chain& registers, const Chain& stack) {
    attr.sample_regs_user =
        architecture == unwind::kX86 ? abi::kUserRegistersX86 : abi::kUserRegistersArm64;
    const abi::Sample sample{.callchain = std::as_bytes(std::span(by_kernel)),
                             .regs_abi = regs_abi,
                             .user_regs = std::as_bytes(std::span(registers)),
                             .user_stack = std::as_bytes(std::span(stack))};
    const auto rule_at = [&](std::uint64_t address) {
      const auto found = rules.find(address / 0x100);
      return found != rules.end() ? found->second : FrameRule{.kind = FrameRule::kNotCode};
    };
    ByteBuffer storage;
    ByteCursor cursor(unwind::unwind_sample(architecture, attr, sample, rule_at, storage));
    Chain chain;
    while (!cursor.rest().empty()) {
      chain.push_back(cursor.read<std::uint64_t>());
    }
    return chain;
  }

  Chain on_x86(std::uint64_t ip, const Chain& stack, std::uint64_t fp = 0) {
    Chain registers(18);
    registers[6] = fp;
    registers[7] = kTop;
    registers[8] = ip;
    return unwound(unwind::kX86, registers, stack);
  }

  std::map<std::uint64_t, FrameRule> rules;
  abi::EventAttr attr;
  std::uint64_t regs_abi = abi::kRegsAbi64;
  Chain by_kernel;
};

TEST_F(SampledStack, KeepsTheKernelsFramesAndReplacesItsGuesses) {
  by_kernel = {abi::kContextKernel, 0xffffffff81000000, kUser, kLeaf, kOther};
  EXPECT_THAT(
      on_x86(kLeaf, {kMain, 0, kStart}),
      ElementsAre(abi::kContextKernel, 0xffffffff81000000, kUser, kLeaf, kUser, kMain, kStart));
}

TEST_F(SampledStack, IsCutAtItsEndAndAtAWordThatIsNoCode) {
  EXPECT_THAT(on_x86(kLeaf, {kMain, 0}), ElementsAre(kUser, kLeaf, kUser, kMain, unwind::kCut));
  EXPECT_THAT(on_x86(kLeaf, {kMain, 0, 0x9999}),
              ElementsAre(kUser, kLeaf, kUser, kMain, unwind::kCut));
}

TEST_F(SampledStack, SaysWhichCallersAFramePointerGave) {
  EXPECT_THAT(on_x86(kLeaf, {kJit, 7, 0, kMain, 0, kStart}, kTop + 16),
              ElementsAre(kUser, kLeaf, kUser, kJit, kUser, kMain, kUser, kStart));
}

TEST_F(SampledStack, OfAThirtyTwoBitProcessKeepsItsChain) {
  regs_abi = abi::kRegsAbi32;
  by_kernel = {kUser, kLeaf, kOther};
  EXPECT_EQ(on_x86(kLeaf, {kMain, 0, kStart}), by_kernel);
}

TEST_F(SampledStack, StartsWhereItsStackPointerWasTaken) {
  by_kernel = {kUser, kOther};
  EXPECT_THAT(on_x86(kLeaf, {5, kMain, 0, kStart}),
              ElementsAre(kUser, kOther, kUser, kMain, kStart));
  EXPECT_THAT(on_x86(kLeaf, {kMain, 5, kStart}), ElementsAre(kUser, kLeaf, kUser, kMain, kStart));
}

TEST_F(SampledStack, GivesNoCallersIfTwoStartsFitAndDiffer) {
  by_kernel = {kUser, kOther};
  EXPECT_THAT(on_x86(kLeaf, {kMain, kStart, kStart}), ElementsAre(kUser, kLeaf, unwind::kCut));
}

TEST_F(SampledStack, OnArm64FollowsTheLinkRegisterSignaturesAndSignals) {
  rule_of(kLeaf) = {
      .kind = FrameRule::kDirect, .base = 31, .returns_by_register = 1, .return_address = 30};
  rule_of(kMain) = {.kind = FrameRule::kDirect,
                    .base = 31,
                    .frame_pointer_is = FrameRule::kOnStack,
                    .frame_pointer = -1,
                    .return_address = -1,
                    .cfa = 2};
  rule_of(kOther) = {.kind = FrameRule::kSignal};
  Chain registers(33);
  registers[30] = kOther;
  registers[31] = kTop;
  registers[32] = kLeaf;
  constexpr std::size_t kSavedAt = (128 + 184) / 8;
  Chain stack(kSavedAt + 35);
  stack[kSavedAt + 30] = kMain;
  stack[kSavedAt + 31] = kTop + 8 * (kSavedAt + 33);
  stack[kSavedAt + 32] = kLeaf;
  stack.back() = 0x002a000000000000 | kStart;
  EXPECT_THAT(unwound(unwind::kArm64, registers, stack),
              ElementsAre(kUser, kLeaf, kUser, kOther, kLeaf + 1, kMain, kStart));
}

}  // namespace
}  // namespace memprof::test
