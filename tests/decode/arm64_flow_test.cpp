#include <gtest/gtest.h>

#include "fake_image.h"

namespace memprof::test {
namespace {

constexpr std::uint32_t kLoadFromX1 = 0xf9400020;

class Arm64Flow : public testing::Test {
 protected:
  // A function that ends in four loads at 0x2000.
  void add_loads_after(std::initializer_list<std::uint32_t> words) {
    Code code = from_words(words);
    const std::uint64_t start = 0x2000 - code.size();
    const Code loads = from_words({kLoadFromX1, kLoadFromX1, kLoadFromX1, kLoadFromX1});
    code.insert(code.end(), loads.begin(), loads.end());
    image.add_function(start, code);
  }

  void expect_only_the_third_load_is_a_target() {
    EXPECT_EQ(image.interrupt(0x2004), "load 0x20000 at 0x2000");
    EXPECT_EQ(image.interrupt(0x2008), "jump_target");
    EXPECT_EQ(image.interrupt(0x200c), "load 0x20000 at 0x2008");
  }

  FakeImage image{decode::InstructionSet::kArm64};
};

TEST_F(Arm64Flow, EveryKindOfDirectBranchMakesATarget) {
  add_loads_after({});
  const std::initializer_list<std::uint32_t> branches = {
      0x17fffc02,  // b #-4088
      0x54ff8041,  // b.ne #-4088
      0xb4ff8040,  // cbz x0, #-4088
      0x371f8040,  // tbnz w0, #3, #-4088
      0x10ff8040,  // adr x0, #-4088
  };
  for (const std::uint32_t branch : branches) {
    image.put(0x3000, from_words({branch}));
    expect_only_the_third_load_is_a_target();
  }
}

TEST_F(Arm64Flow, NothingIsKnownAfterACallOrAJump) {
  add_loads_after({
      0x94000400,  // bl #4096
      0xd63f0000,  // blr x0
      0xd65f03c0,  // ret
  });
  EXPECT_EQ(image.interrupt(0x1ff8), "after_call");
  EXPECT_EQ(image.interrupt(0x1ffc), "after_call");
  EXPECT_EQ(image.interrupt(0x2000), "jump_target");
}

TEST_F(Arm64Flow, SwitchAsGccWritesIt) {
  add_loads_after({
      0xf00001e1,  // adrp x1, #0x3f000
      0x91004021,  // add x1, x1, #16
      0x38604821,  // ldrb w1, [x1, w0, uxtw]
      0x10000062,  // adr x2, #12
      0x8b218841,  // add x1, x2, w1, sxtb #2
      0xd61f0020,  // br x1
  });
  image.put(FakeImage::kData + 16, from_hex("00 ff 02 7f 03"));
  expect_only_the_third_load_is_a_target();
}

TEST_F(Arm64Flow, SwitchAsClangWritesItWithTheTableInAnotherRegister) {
  add_loads_after({
      0xf00001e8,  // adrp x8, #0x3f000
      0x91000108,  // add x8, x8, #0
      0xaa0803e9,  // mov x9, x8
      0x1000008a,  // adr x10, #16
      0x7860792b,  // ldrh w11, [x9, x0, lsl #1]
      0x8b0b094a,  // add x10, x10, x11, lsl #2
      0xd61f0140,  // br x10
  });
  image.put(FakeImage::kData, from_hex("00 00 02 00 00 10"));
  expect_only_the_third_load_is_a_target();
}

TEST_F(Arm64Flow, SwitchWithOffsetsFromTheTable) {
  add_loads_after({
      0xf00001e9,  // adrp x9, #0x3f000
      0x91000129,  // add x9, x9, #0
      0xb8a07928,  // ldrsw x8, [x9, x0, lsl #2]
      0x8b090108,  // add x8, x8, x9
      0xd61f0100,  // br x8
  });
  image.put(FakeImage::kData, from_words({0x2008U - 0x40000}));
  expect_only_the_third_load_is_a_target();
}

TEST_F(Arm64Flow, ComputedGoto) {
  add_loads_after({
      0xf8607821,  // ldr x1, [x1, x0, lsl #3]
      0xd61f0020,  // br x1
  });
  image.put(FakeImage::kData, from_words({0x2008, 0}));
  expect_only_the_third_load_is_a_target();
}

TEST_F(Arm64Flow, AJumpWorkedOutInAnUnknownWaySpoilsTheFunction) {
  add_loads_after({
      0x10000061,  // adr x1, #12
      0x8b000821,  // add x1, x1, x0, lsl #2
      0xd61f0020,  // br x1
  });
  EXPECT_EQ(image.interrupt(0x2004), "unsupported");
}

}  // namespace
}  // namespace memprof::test
