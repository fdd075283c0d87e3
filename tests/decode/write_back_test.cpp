#include "memprof/decode/write_back.h"

#include <vector>

#include <gtest/gtest.h>

namespace memprof::decode {
namespace {

unsigned written_back_on_x86(const std::vector<std::uint8_t>& code) {
  return bytes_written_back(InstructionSet::kX86, std::as_bytes(std::span(code)), 0x1000);
}

unsigned written_back_on_arm64(const std::vector<std::uint32_t>& code) {
  return bytes_written_back(InstructionSet::kArm64, std::as_bytes(std::span(code)), 0x1000);
}

TEST(WriteBack, IsSeenInAnUpdateOfOneInstructionOrOfSeveral) {
  EXPECT_EQ(written_back_on_x86({0xff, 0x01}), 4);  // incl (%rcx)
  // mov (%rcx), %rax; inc %rax; nop; mov %rax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x48, 0x8b, 0x01, 0x48, 0xff, 0xc0, 0x90, 0x48, 0x89, 0x01}), 8);
  // addsd (%rdi,%rsi,8), %xmm0; movsd %xmm0, (%rdi,%rsi,8)
  EXPECT_EQ(written_back_on_x86({0xf2, 0x0f, 0x58, 0x04, 0xf7, 0xf2, 0x0f, 0x11, 0x04, 0xf7}), 8);
  // ldr x1, [x0, #8]; add x1, x1, #1; str x1, [x0, #8]
  EXPECT_EQ(written_back_on_arm64({0xf9400401, 0x91000421, 0xf9000401}), 8);
}

TEST(WriteBack, FindsAGlobalByItsAddressAndNotItsDistance) {
  // mov 16(%rip), %eax; mov %eax, 10(%rip), and then 16(%rip)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x05, 16, 0, 0, 0, 0x89, 0x05, 10, 0, 0, 0}), 4);
  EXPECT_EQ(written_back_on_x86({0x8b, 0x05, 16, 0, 0, 0, 0x89, 0x05, 16, 0, 0, 0}), 0);
}

TEST(WriteBack, IsNotAStoreToAnotherPlace) {
  // mov (%rcx), %eax; mov %eax, 4(%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x89, 0x41, 4}), 0);
  // mov (%rcx), %eax; inc %rcx; mov %eax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x48, 0xff, 0xc1, 0x89, 0x01}), 0);
  // mov (%rcx), %rcx; mov %rax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x48, 0x8b, 0x09, 0x48, 0x89, 0x01}), 0);
  // mov (%rdi,%rcx), %eax; not %cl; mov %eax, (%rdi,%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x04, 0x0f, 0xf6, 0xd1, 0x89, 0x04, 0x0f}), 0);
  // ldr x1, [x0], #8; str x1, [x0]
  EXPECT_EQ(written_back_on_arm64({0xf8408401, 0xf9000001}), 0);
}

TEST(WriteBack, IsNotAStoreThatMayNotRun) {
  // mov (%rcx), %eax; then je, call or ret; mov %eax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x74, 2, 0x89, 0x01}), 0);
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0xe8, 0, 1, 0, 0, 0x89, 0x01}), 0);
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0xc3, 0x89, 0x01}), 0);
  // ldr x1, [x0]; cbz x1, +8; str x1, [x0]
  EXPECT_EQ(written_back_on_arm64({0xf9400001, 0xb4000041, 0xf9000001}), 0);
}

TEST(WriteBack, EndsWithTheCode) {
  EXPECT_EQ(written_back_on_x86({}), 0);
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x89}), 0);
  EXPECT_EQ(written_back_on_arm64({0xf9400001}), 0);
}

}  // namespace
}  // namespace memprof::decode
