#include "memprof/decode/write_back.h"

#include <algorithm>
#include <vector>

#include <gtest/gtest.h>

#include "memprof/decode/update.h"

namespace memprof::decode {
namespace {

constexpr std::uint64_t kCodeStart = 0x1000;

// The load is `at` bytes into the code.
FoundStore store_in(InstructionSet set, Bytes code, std::uint64_t at, unsigned width) {
  const ReadCode read = [&](std::uint64_t address, std::uint64_t size) {
    const Bytes rest = code.subspan(std::min<std::size_t>(address - kCodeStart, code.size()));
    const Bytes wanted = rest.first(std::min<std::size_t>(size, rest.size()));
    return std::vector(wanted.begin(), wanted.end());
  };
  return find_write_back(set, read, kCodeStart + at, width);
}

WriteBack written_back_on_x86(const std::vector<std::uint8_t>& code, std::uint64_t at = 0) {
  return store_in(InstructionSet::kX86, std::as_bytes(std::span(code)), at, 4).write_back;
}

WriteBack written_back_on_arm64(const std::vector<std::uint32_t>& code) {
  return store_in(InstructionSet::kArm64, std::as_bytes(std::span(code)), 0, 8).write_back;
}

TEST(WriteBack, SaysWhichInstructionsLeadToAConditionalStore) {
  // mov (%rcx), %eax; test %eax, %eax; je ret; inc %eax; mov %eax, (%rcx); ret
  const std::vector<std::uint8_t> code{0x8b, 0x01, 0x85, 0xc0, 0x74, 0x04,
                                       0xff, 0xc0, 0x89, 0x01, 0xc3};
  const FoundStore store = store_in(InstructionSet::kX86, std::as_bytes(std::span(code)), 0, 4);
  EXPECT_EQ(store.write_back, WriteBack::kPerhaps);
  EXPECT_EQ(store.first, kCodeStart + 6);
  EXPECT_EQ(store.last, kCodeStart + 8);
}

TEST(Update, TellsASumFromATicketAndALock) {
  const auto on_x86 = [](const std::vector<std::uint8_t>& code) {
    return update_of(InstructionSet::kX86, std::as_bytes(std::span(code)));
  };
  const auto on_arm64 = [](std::uint32_t word) {
    return update_of(InstructionSet::kArm64, std::as_bytes(std::span(&word, 1)));
  };
  EXPECT_EQ(on_x86({0xff, 0x01}), Update::kNotAtomic);          // incl (%rcx)
  EXPECT_EQ(on_x86({0xf0, 0xff, 0x01}), Update::kCombine);      // lock incl (%rcx)
  EXPECT_EQ(on_x86({0xf0, 0x0f, 0xc1, 0x01}), Update::kFetch);  // lock xadd %eax, (%rcx)
  EXPECT_EQ(on_x86({0xf0, 0x0f, 0xb1, 0x11}), Update::kFetch);  // lock cmpxchg %edx, (%rcx)
  EXPECT_EQ(on_x86({0x87, 0x01}), Update::kSwap);               // xchg %eax, (%rcx)
  EXPECT_EQ(on_arm64(0xf8210002), Update::kFetch);              // ldadd x1, x2, [x0]
  EXPECT_EQ(on_arm64(0xf8218002), Update::kSwap);               // swp x1, x2, [x0]
}

TEST(WriteBack, IsSeenInAnUpdateOfOneInstructionOrOfSeveral) {
  EXPECT_EQ(written_back_on_x86({0xff, 0x01}), WriteBack::kSurely);  // incl (%rcx)
  // mov (%rcx), %rax; inc %rax; nop; mov %rax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x48, 0x8b, 0x01, 0x48, 0xff, 0xc0, 0x90, 0x48, 0x89, 0x01}),
            WriteBack::kSurely);
  // addsd (%rdi,%rsi,8), %xmm0; movsd %xmm0, (%rdi,%rsi,8)
  EXPECT_EQ(written_back_on_x86({0xf2, 0x0f, 0x58, 0x04, 0xf7, 0xf2, 0x0f, 0x11, 0x04, 0xf7}),
            WriteBack::kSurely);
  // ldr x1, [x0, #8]; add x1, x1, #1; str x1, [x0, #8]
  EXPECT_EQ(written_back_on_arm64({0xf9400401, 0x91000421, 0xf9000401}), WriteBack::kSurely);
}

TEST(WriteBack, FindsAGlobalByItsAddressAndNotItsDistance) {
  // mov 16(%rip), %eax; mov %eax, 10(%rip), and then 16(%rip)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x05, 16, 0, 0, 0, 0x89, 0x05, 10, 0, 0, 0}),
            WriteBack::kSurely);
  EXPECT_EQ(written_back_on_x86({0x8b, 0x05, 16, 0, 0, 0, 0x89, 0x05, 16, 0, 0, 0}),
            WriteBack::kNotSeen);
}

TEST(WriteBack, IsNotAStoreToAnotherPlace) {
  // mov (%rcx), %eax; mov %eax, 4(%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x89, 0x41, 4}), WriteBack::kNotSeen);
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x88, 0x01}),
            WriteBack::kNotSeen);  // only %al is stored
  // mov (%rcx), %eax; inc %rcx; mov %eax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x48, 0xff, 0xc1, 0x89, 0x01}), WriteBack::kNotSeen);
  // mov (%rcx), %rcx; mov %rax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x48, 0x8b, 0x09, 0x48, 0x89, 0x01}), WriteBack::kNotSeen);
  // mov (%rdi,%rcx), %eax; not %cl; mov %eax, (%rdi,%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x04, 0x0f, 0xf6, 0xd1, 0x89, 0x04, 0x0f}),
            WriteBack::kNotSeen);
  // ldr x1, [x0], #8; str x1, [x0]
  EXPECT_EQ(written_back_on_arm64({0xf8408401, 0xf9000001}), WriteBack::kNotSeen);
}

TEST(WriteBack, IsInDoubtAfterABranchEitherWay) {
  // mov (%rcx), %eax; je over; mov %eax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x74, 2, 0x89, 0x01}), WriteBack::kPerhaps);
  // mov (%rcx), %eax; je over; ret; mov %eax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x74, 1, 0xc3, 0x89, 0x01}), WriteBack::kPerhaps);
  // mov %eax, (%rcx); mov (%rcx), %eax; je back
  EXPECT_EQ(written_back_on_x86({0x89, 0x01, 0x8b, 0x01, 0x74, 0xfa}, 2), WriteBack::kPerhaps);
  // ldr x1, [x0]; cbz x1, over; str x1, [x0]
  EXPECT_EQ(written_back_on_arm64({0xf9400001, 0xb4000041, 0xf9000001}), WriteBack::kPerhaps);
}

TEST(WriteBack, FollowsAJumpButNotACall) {
  // mov (%rcx), %eax; then "jmp over; ret", a call, or a ret; mov %eax, (%rcx)
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0xeb, 1, 0xc3, 0x89, 0x01}), WriteBack::kSurely);
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0xe8, 0, 0, 0, 0, 0x89, 0x01}), WriteBack::kNotSeen);
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0xc3, 0x89, 0x01}), WriteBack::kNotSeen);
  // mov (%rcx), %eax; jmp back
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0xeb, 0xfc}), WriteBack::kNotSeen);
}

TEST(WriteBack, EndsWithTheCode) {
  EXPECT_EQ(written_back_on_x86({}), WriteBack::kNotSeen);
  EXPECT_EQ(written_back_on_x86({0x8b, 0x01, 0x89}), WriteBack::kNotSeen);
  EXPECT_EQ(written_back_on_arm64({0xf9400001}), WriteBack::kNotSeen);
}

}  // namespace
}  // namespace memprof::decode
