#include <gtest/gtest.h>

#include "fake_image.h"

namespace memprof::test {
namespace {

// x0 0x10000, x1 0x20000, x2 0x30000 and so on; sp 0x200000.
std::string arm64(std::uint32_t word,
                  const std::vector<std::uint64_t>& registers = numbered_registers()) {
  return describe_instruction(decode::InstructionSet::kArm64, from_words({word}), registers);
}

std::string arm64_text(std::uint32_t word) {
  return decode::instruction_text(decode::InstructionSet::kArm64, from_words({word}), 0).value();
}

TEST(Arm64Instruction, AddsOffsetsAndIndexes) {
  EXPECT_EQ(arm64(0xf9400820), "load 0x20010");    // ldr x0, [x1, #16]
  EXPECT_EQ(arm64(0x381ff3e0), "store 0x1fffff");  // sturb w0, [sp, #-1]
  EXPECT_EQ(arm64(0x3dc00800), "load 0x10020");    // ldr q0, [x0, #32]
  EXPECT_EQ(arm64(0xf8627820), "load 0x1a0000");   // ldr x0, [x1, x2, lsl #3]
  EXPECT_EQ(arm64(0xf87f6820), "load 0x20000");    // ldr x0, [x1, xzr]
  EXPECT_EQ(arm64(0xa94107e0), "load 0x200010");   // ldp x0, x1, [sp, #16]
  EXPECT_EQ(arm64(0x58ffffc0), "load 0xff8");      // ldr x0, #-8
  EXPECT_EQ(arm64(0x995fc020), "load 0x1fffc");    // ldapur w0, [x1, #-4]
  EXPECT_EQ(arm64(0xd50b7423), "store 0x40000");   // dc zva, x3
}

TEST(Arm64Instruction, GivesTheWidthOfTheAccess) {
  const auto width = [](std::uint32_t word) {
    return decode::decode_instruction(decode::InstructionSet::kArm64, from_words({word}))
        .value()
        .access_width;
  };
  EXPECT_EQ(width(0x381ff3e0), 1);   // sturb w0, [sp, #-1]
  EXPECT_EQ(width(0x79800020), 2);   // ldrsh x0, [x1]
  EXPECT_EQ(width(0x3dc00800), 16);  // ldr q0, [x0, #32]
  EXPECT_EQ(width(0x98ffffc0), 4);   // ldrsw x0, #-8
  EXPECT_EQ(width(0xa94107e0), 16);  // ldp x0, x1, [sp, #16]
  EXPECT_EQ(width(0x69400440), 8);   // ldpsw x0, x1, [x2]
  EXPECT_EQ(width(0xb8200041), 4);   // ldadd w0, w1, [x2]
  EXPECT_EQ(width(0x48207c82), 16);  // casp x0, x1, x2, x3, [x4]
  EXPECT_EQ(width(0x887f0440), 8);   // ldxp w0, w1, [x2]
  EXPECT_EQ(width(0x4cdfa020), 32);  // ld1 {v0.16b, v1.16b}, [x1], #32
  EXPECT_EQ(width(0x0d809040), 4);   // st1 {v0.s}[1], [x2], x0
  EXPECT_EQ(width(0xf9800020), 0);   // prfm pldl1keep, [x1]
}

TEST(Arm64Instruction, ExtendsAThirtyTwoBitIndex) {
  const std::vector<std::uint64_t> registers = {0, 0x20000, 0x7'ffffffff};
  EXPECT_EQ(arm64(0xb862d820, registers), "load 0x1fffc");      // ldr w0, [x1, w2, sxtw #2]
  EXPECT_EQ(arm64(0x38624820, registers), "load 0x10001ffff");  // ldrb w0, [x1, w2, uxtw]
}

TEST(Arm64Instruction, DropsThePointersTag) {
  EXPECT_EQ(arm64(0xf9400020, {0, 0xb400007f'00001000}), "load 0x7f00001000");  // ldr x0, [x1]
}

TEST(Arm64Instruction, UndoesWriteback) {
  EXPECT_EQ(arm64(0xf8408c20), "load 0x20000");      // ldr x0, [x1, #8]!
  EXPECT_EQ(arm64(0xf8408420), "load 0x1fff8");      // ldr x0, [x1], #8
  EXPECT_EQ(arm64(0xa9be7bfd), "store 0x200000");    // stp x29, x30, [sp, #-32]!
  EXPECT_EQ(arm64(0xa8c27bfd), "load 0x1fffe0");     // ldp x29, x30, [sp], #32
  EXPECT_EQ(arm64(0x4cdfa020), "load 0x1ffe0");      // ld1 {v0.16b, v1.16b}, [x1], #32
  EXPECT_EQ(arm64(0x0d809040), "store 0x20000");     // st1 {v0.s}[1], [x2], x0
  EXPECT_EQ(arm64(0x4cc17020), "load overwritten");  // ld1 {v0.16b}, [x1], x1
}

TEST(Arm64Instruction, AnOverwrittenAddressRegisterGivesNoAddress) {
  EXPECT_EQ(arm64(0xf9400400), "load overwritten");    // ldr x0, [x0, #8]
  EXPECT_EQ(arm64(0x38e26822), "load overwritten");    // ldrsb w2, [x1, x2]
  EXPECT_EQ(arm64(0xa9400420), "load overwritten");    // ldp x0, x1, [x1]
  EXPECT_EQ(arm64(0xc85ffc21), "load overwritten");    // ldaxr x1, [x1]
  EXPECT_EQ(arm64(0xf8200021), "update overwritten");  // ldadd x0, x1, [x1]
  EXPECT_EQ(arm64(0xc8a17c20), "update overwritten");  // cas x1, x0, [x1]
  EXPECT_EQ(arm64(0x48207c22), "update overwritten");  // casp x0, x1, x2, x3, [x1]
  EXPECT_EQ(arm64(0xf9000000), "store 0x10000");       // str x0, [x0]
  EXPECT_EQ(arm64(0xf94003ff), "load 0x200000");       // ldr xzr, [sp]
}

TEST(Arm64Instruction, Atomics) {
  EXPECT_EQ(arm64(0xf8e10001), "update 0x10000");  // ldaddal x1, x1, [x0]
  EXPECT_EQ(arm64(0xb821001f), "update 0x10000");  // stadd w1, [x0]
  EXPECT_EQ(arm64(0xf8218002), "update 0x10000");  // swp x1, x2, [x0]
  EXPECT_EQ(arm64(0xc8a07c21), "update 0x20000");  // cas x0, x1, [x1]
  EXPECT_EQ(arm64(0xc802fc01), "store 0x10000");   // stlxr w2, x1, [x0]
  EXPECT_EQ(arm64(0xf8bfc001), "load 0x10000");    // ldapr x1, [x0]
}

TEST(Arm64Instruction, SaysWhyOthersHaveNoAddress) {
  EXPECT_EQ(arm64(0xf9800000), "not_memory");    // prfm pldl1keep, [x0]
  EXPECT_EQ(arm64(0x8b020020), "not_memory");    // add x0, x1, x2
  EXPECT_EQ(arm64(0x04e20020), "not_memory");    // add z0.d, z1.d, z2.d
  EXPECT_EQ(arm64(0xa5e0a000), "load vector");   // ld1d {z0.d}, p0/z, [x0]
  EXPECT_EQ(arm64(0xe5e0e000), "store vector");  // st1d {z0.d}, p0, [x0]
  EXPECT_EQ(arm64(0xc5c1c000), "vector");        // ld1d {z0.d}, p0/z, [x0, z1.d]
  EXPECT_EQ(arm64(0xf8200420), "unsupported");   // ldraa x0, [x1]
  EXPECT_EQ(arm64(0x19010440), "unsupported");   // cpyfp [x0]!, [x1]!, x2!
  EXPECT_EQ(arm64(0xd9200820), "unsupported");   // stg x0, [x1]
}

// Capstone, which checks the rest, is older than these.
TEST(Arm64Instruction, TextOfLaterExtensions) {
  EXPECT_EQ(arm64_text(0xf8e10002), "ldaddal x1, x2, [x0]");
  EXPECT_EQ(arm64_text(0x386133e2), "ldsetlb w1, w2, [sp]");
  EXPECT_EQ(arm64_text(0x78a18002), "swpah w1, w2, [x0]");
  EXPECT_EQ(arm64_text(0x88e1fc02), "casal w1, w2, [x0]");
  EXPECT_EQ(arm64_text(0x48607c82), "caspa x0, x1, x2, x3, [x4]");
  EXPECT_EQ(arm64_text(0x38bfc001), "ldaprb w1, [x0]");
  EXPECT_EQ(arm64_text(0xc8df7c01), "ldlar x1, [x0]");
  EXPECT_EQ(arm64_text(0x999fc001), "ldapursw x1, [x0, #-4]");
  EXPECT_EQ(arm64_text(0x59002001), "stlurh w1, [x0, #2]");
  EXPECT_EQ(arm64_text(0xd50b7423), "dc zva, x3");
  EXPECT_EQ(arm64_text(0x8b020020), "add x0, x1, x2");
  EXPECT_EQ(arm64_text(0xd65f03c0), "ret");
  EXPECT_EQ(arm64_text(0x02000000), ".inst 0x02000000");
}

}  // namespace
}  // namespace memprof::test
