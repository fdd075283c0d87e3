#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include "fake_image.h"

namespace memprof::test {
namespace {

using decode::InstructionSet;

// rax 0x10000, rbx 0x20000, rcx 0x30000, rdx 0x40000, rsi 0x50000, rdi 0x60000, rbp 0x70000,
// rsp 0x80000, r8 0xb0000, r15 0x120000.
std::string x86(std::string_view hex) {
  return describe_instruction(InstructionSet::kX86, from_hex(hex));
}

std::optional<std::string> x86_text(std::string_view hex) {
  return decode::instruction_text(InstructionSet::kX86, from_hex(hex), 0x1000);
}

TEST(X86Instruction, AddsBaseIndexAndDisplacement) {
  EXPECT_EQ(x86("48 8b 07"), "load 0x60000");                         // mov (%rdi),%rax
  EXPECT_EQ(x86("89 45 f8"), "store 0x6fff8");                        // mov %eax,-8(%rbp)
  EXPECT_EQ(x86("4b 03 54 b8 10"), "load 0x530010");                  // add 16(%r8,%r15,4),%rdx
  EXPECT_EQ(x86("8b 04 dd 00 04 00 00"), "load 0x100400");            // mov 0x400(,%rbx,8),%eax
  EXPECT_EQ(x86("a0 55 44 33 22 11 00 00 00"), "load 0x1122334455");  // movabs 0x1122334455,%al
  EXPECT_EQ(x86("f0 48 ff 06"), "update 0x50000");                    // lock incq (%rsi)
  EXPECT_EQ(x86("48 0f 45 11"), "load 0x30000");                      // cmovne (%rcx),%rdx
  EXPECT_EQ(x86("62 f1 7c 48 10 47 02"), "load 0x60080");             // vmovups 128(%rdi),%zmm0
  EXPECT_EQ(x86("dd 18"), "store 0x10000");                           // fstpl (%rax)
  EXPECT_EQ(x86("0f ba 27 03"), "load 0x60000");                      // btl $3,(%rdi)
}

TEST(X86Instruction, GivesTheWidthOfTheAccess) {
  const auto width = [](std::string_view hex) {
    return decode::decode_instruction(InstructionSet::kX86, from_hex(hex)).value().access_width;
  };
  EXPECT_EQ(width("45 0f b6 00"), 1);            // movzbl (%r8),%r8d
  EXPECT_EQ(width("66 89 07"), 2);               // mov %ax,(%rdi)
  EXPECT_EQ(width("f0 ff 06"), 4);               // lock incl (%rsi)
  EXPECT_EQ(width("50"), 8);                     // push %rax
  EXPECT_EQ(width("f0 48 0f c7 0f"), 16);        // lock cmpxchg16b (%rdi)
  EXPECT_EQ(width("c4 e2 7d 18 07"), 4);         // vbroadcastss (%rdi),%ymm0
  EXPECT_EQ(width("62 f1 7c 48 10 47 02"), 64);  // vmovups 128(%rdi),%zmm0
  EXPECT_EQ(width("62 f1 7c 49 10 47 02"), 0);   // the same under a mask
  EXPECT_EQ(width("48 8d 07"), 0);               // lea (%rdi),%rax
  EXPECT_EQ(width("0f 18 0f"), 0);               // prefetcht0 (%rdi)
}

TEST(X86Instruction, RipRelativeCountsFromTheEndOfTheInstruction) {
  EXPECT_EQ(x86("8b 05 00 01 00 00"), "load 0x1106");               // mov 0x100(%rip),%eax
  EXPECT_EQ(x86("c7 05 00 01 00 00 01 00 00 00"), "store 0x110a");  // movl $1,0x100(%rip)
}

TEST(X86Instruction, ThirtyTwoBitAddressesWrap) {
  EXPECT_EQ(x86("67 8b 98 ff ff fe ff"), "load 0xffffffff");  // mov -0x10001(%eax),%ebx
}

TEST(X86Instruction, AnOverwrittenAddressRegisterGivesNoAddress) {
  EXPECT_EQ(x86("48 8b 00"), "load overwritten");           // mov (%rax),%rax
  EXPECT_EQ(x86("8a 24 07"), "load overwritten");           // mov (%rdi,%rax),%ah
  EXPECT_EQ(x86("45 0f b6 00"), "load overwritten");        // movzbl (%r8),%r8d
  EXPECT_EQ(x86("48 0f 45 09"), "load overwritten");        // cmovne (%rcx),%rcx
  EXPECT_EQ(x86("48 87 3f"), "update overwritten");         // xchg %rdi,(%rdi)
  EXPECT_EQ(x86("0f c1 09"), "update overwritten");         // xadd %ecx,(%rcx)
  EXPECT_EQ(x86("0f b1 18"), "update overwritten");         // cmpxchg %ebx,(%rax)
  EXPECT_EQ(x86("48 0f c7 0a"), "update overwritten");      // cmpxchg16b (%rdx)
  EXPECT_EQ(x86("48 f7 22"), "load overwritten");           // mulq (%rdx)
  EXPECT_EQ(x86("66 0f 3a 63 01 00"), "load overwritten");  // pcmpistri $0,(%rcx),%xmm0
  EXPECT_EQ(x86("ac"), "load overwritten");                 // lodsb
  EXPECT_EQ(x86("48 ab"), "store overwritten");             // stosq
  EXPECT_EQ(x86("48 89 00"), "store 0x10000");              // mov %rax,(%rax)
  EXPECT_EQ(x86("48 3b 00"), "load 0x10000");               // cmp (%rax),%rax
}

TEST(X86Instruction, UndoesTheMoveOfTheStackPointer) {
  EXPECT_EQ(x86("53"), "store 0x80000");           // push %rbx
  EXPECT_EQ(x86("54"), "store 0x80000");           // push %rsp
  EXPECT_EQ(x86("9c"), "store 0x80000");           // pushfq
  EXPECT_EQ(x86("5b"), "load 0x7fff8");            // pop %rbx
  EXPECT_EQ(x86("66 5b"), "load 0x7fffe");         // pop %bx
  EXPECT_EQ(x86("c9"), "load 0x7fff8");            // leave
  EXPECT_EQ(x86("ff 74 24 10"), "load 0x80018");   // pushq 16(%rsp)
  EXPECT_EQ(x86("ff 37"), "load 0x60000");         // pushq (%rdi)
  EXPECT_EQ(x86("8f 44 24 10"), "store 0x80010");  // popq 16(%rsp)
  EXPECT_EQ(x86("5c"), "load overwritten");        // pop %rsp
}

TEST(X86Instruction, SegmentBasesAreNotSampled) {
  EXPECT_EQ(x86("64 48 8b 04 25 28 00 00 00"), "load thread_local");  // mov %fs:0x28,%rax
  EXPECT_EQ(x86("65 89 07"), "store thread_local");                   // mov %eax,%gs:(%rdi)
  EXPECT_EQ(x86("64 ff 30"), "load thread_local");                    // pushq %fs:(%rax)
  EXPECT_EQ(x86("3e 8b 45 00"), "load 0x70000");                      // mov %ds:(%rbp),%eax
}

TEST(X86Instruction, GathersAndMaskedAccessesGiveNoAddress) {
  EXPECT_EQ(x86("c4 e2 6d 90 04 8f"), "load vector");      // vpgatherdd %ymm2,(%rdi,%ymm1,4),%ymm0
  EXPECT_EQ(x86("62 f2 7d 49 a0 04 8f"), "store vector");  // vpscatterdd %zmm0,(%rdi,%zmm1,4){%k1}
  EXPECT_EQ(x86("62 f1 7f c9 6f 07"), "load vector");      // vmovdqu8 (%rdi),%zmm0{%k1}{z}
  EXPECT_EQ(x86("c4 e2 75 2e 07"), "store vector");        // vmaskmovps %ymm0,%ymm1,(%rdi)
}

TEST(X86Instruction, OperandsThatDoNotSpellTheAddressGiveNone) {
  EXPECT_EQ(x86("48 0f a3 07"), "load unsupported");        // bt %rax,(%rdi)
  EXPECT_EQ(x86("d7"), "load unsupported");                 // xlatb
  EXPECT_EQ(x86("c4 e2 7b 4b 04 37"), "load unsupported");  // tileloadd (%rdi,%rsi),%tmm0
}

TEST(X86Instruction, HintsAndArithmeticAccessNothing) {
  EXPECT_EQ(x86("48 8d 47 08"), "not_memory");  // lea 8(%rdi),%rax
  EXPECT_EQ(x86("0f 1f 04 00"), "not_memory");  // nopl (%rax,%rax)
  EXPECT_EQ(x86("0f 18 0f"), "not_memory");     // prefetcht0 (%rdi)
  EXPECT_EQ(x86("0f 0d 0f"), "not_memory");     // prefetchw (%rdi)
  EXPECT_EQ(x86("0f ae 3f"), "not_memory");     // clflush (%rdi)
  EXPECT_EQ(x86("66 0f ae 37"), "not_memory");  // clwb (%rdi)
  EXPECT_EQ(x86("f3 0f 1e fa"), "not_memory");  // endbr64
  EXPECT_EQ(x86("48 01 c3"), "not_memory");     // add %rax,%rbx
  EXPECT_EQ(x86("0f 05"), "not_memory");        // syscall
}

TEST(X86Instruction, RefusesInvalidAndShortCode) {
  EXPECT_EQ(x86("06"), "invalid");
  EXPECT_EQ(x86("48 8b"), "invalid");
  EXPECT_EQ(x86(""), "invalid");
  EXPECT_EQ(x86_text("48 8b"), std::nullopt);
}

TEST(X86Instruction, TextIsAsObjdumpWritesIt) {
  for (const auto& [hex, text] : std::vector<std::pair<const char*, const char*>>{
           {"49 03 14 c1 90 90", "add (%r9,%rax,8),%rdx"},
           {"f0 48 83 07 01", "lock addq $0x1,(%rdi)"},
           {"8b 05 0a 01 00 00", "mov 0x10a(%rip),%eax"},
           {"75 0e", "jne 0x1010"},
           {"48 63 44 0d 00", "movslq 0x0(%rbp,%rcx,1),%rax"},
           {"0f b6 47 ff", "movzbl -0x1(%rdi),%eax"},
           {"48 0f 47 07", "cmova (%rdi),%rax"},
           {"83 3f ff", "cmpl $0xffffffff,(%rdi)"},
           {"d3 27", "shll %cl,(%rdi)"},
           {"ff 50 10", "call *0x10(%rax)"},
           {"ff 37", "push (%rdi)"},
           {"64 48 8b 04 25 28 00 00 00", "mov %fs:0x28,%rax"},
           {"48 b8 01 00 00 00 01 00 00 00", "movabs $0x100000001,%rax"},
           {"f3 48 ab", "rep stos %rax,%es:(%rdi)"},
           {"f3 a5", "rep movsl %ds:(%rsi),%es:(%rdi)"},
           {"66 2e 0f 1f 84 00 00 00 00 00", "cs nopw 0x0(%rax,%rax,1)"},
           {"48 98", "cltq"},
           {"f2 48 0f 2a 07", "cvtsi2sdq (%rdi),%xmm0"},
           {"f2 0f c2 07 01", "cmpltsd (%rdi),%xmm0"},
           {"db 2f", "fldt (%rdi)"},
           {"de e9", "fsubrp %st,%st(1)"},
           {"62 f1 7c d9 58 07", "vaddps (%rdi){1to16},%zmm0,%zmm0{%k1}{z}"},
           {"c4 e2 6d 90 04 8f", "vpgatherdd %ymm2,(%rdi,%ymm1,4),%ymm0"}}) {
    EXPECT_EQ(x86_text(hex), text);
  }
}

TEST(X86Instruction, RandomCodeGivesAnAddressOnlyWithADirection) {
  std::mt19937 random(1);
  const std::vector<std::uint64_t> registers(18);
  int with_address = 0;
  for (int i = 0; i < 20000; ++i) {
    Code code(decode::kMaxInstructionBytes);
    std::ranges::generate(code, [&] { return static_cast<std::byte>(random()); });
    const auto instruction = decode::decode_instruction(InstructionSet::kX86, code);
    ASSERT_EQ(instruction.has_value(),
              decode::instruction_text(InstructionSet::kX86, code, 0).has_value());
    if (instruction && !instruction->access.gap) {
      ++with_address;
      ASSERT_TRUE(instruction->access.operand.address(std::as_bytes(std::span(registers)), 0));
      ASSERT_NE(instruction->access.op & (abi::kOpLoad | abi::kOpStore), 0);
    }
  }
  EXPECT_GT(with_address, 2000);
}

}  // namespace
}  // namespace memprof::test
