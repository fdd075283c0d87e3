#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include "fake_image.h"

namespace memprof::test {
namespace {

constexpr std::string_view kLoadAt2000 = "load 0x60000 at 0x2000";

// Most tests ask whether the load at 0x2000 is sure to have run before an interrupt at 0x2003.
class X86Flow : public testing::Test {
 protected:
  // mov (%rdi),%rax; nop; then `rest`.
  void add_load_then(std::string_view rest) {
    image.add_function(0x2000, from_hex("48 8b 07 90 " + std::string(rest)));
  }

  FakeImage image{decode::InstructionSet::kX86};
};

TEST_F(X86Flow, TakesTheInstructionBeforeTheInterrupt) {
  add_load_then("c3");
  EXPECT_EQ(image.interrupt(0x2003), kLoadAt2000);
  EXPECT_EQ(image.interrupt(0x2004), "not_memory");
}

TEST_F(X86Flow, AnAccessWithoutAnAddressKeepsItsPlace) {
  image.add_function(0x2000, from_hex("48 8b 00 c3"));  // mov (%rax),%rax
  EXPECT_EQ(image.interrupt(0x2003), "load overwritten at 0x2000");
}

TEST_F(X86Flow, RipRelativeAddressesFollowTheLoadAddress) {
  image.add_function(0x2000, from_hex("8b 05 00 01 00 00 c3"));  // mov 0x100(%rip),%eax
  decode::AccessFinder finder(decode::InstructionSet::kX86, std::make_unique<FakeImage>(image));
  EXPECT_EQ(finder.rebuild(0x2006, 0x7f0002006, {}).address, 0x7f0002106);
  EXPECT_EQ(finder.rebuild(0x2006, 0x550002006, {}).address, 0x550002106);
}

TEST_F(X86Flow, NothingIsKnownAfterACallOrAJump) {
  image.add_function(0x2000, from_hex("ff 17 ff 27 c3"));  // call *(%rdi); jmp *(%rdi); ret
  EXPECT_EQ(image.interrupt(0x2000), "after_call");
  EXPECT_EQ(image.interrupt(0x2002), "after_call");
  EXPECT_EQ(image.interrupt(0x2004), "jump_target");
}

TEST_F(X86Flow, BranchWithinTheFunction) {
  add_load_then("75 fd c3");
  EXPECT_EQ(image.interrupt(0x2003), "jump_target");
}

TEST_F(X86Flow, JumpFromAColdPartAtAnyPlaceInAPiece) {
  add_load_then("c3");
  for (std::uint64_t from = 0x10ff8; from < 0x11004; ++from) {
    for (const Code& opcode : {from_hex("e9"), from_hex("0f 84")}) {
      FakeImage with_jump = image;
      with_jump.put(from, opcode);
      const std::uint64_t distance = from + opcode.size();
      with_jump.put(distance, from_words({static_cast<std::uint32_t>(0x2003 - distance - 4)}));
      EXPECT_EQ(with_jump.interrupt(0x2003), "jump_target") << from;
    }
  }
}

TEST_F(X86Flow, ShortJumpFromANeighbour) {
  add_load_then("c3");
  image.add_function(0x1ff0, from_hex("eb 11"));
  EXPECT_EQ(image.interrupt(0x2003), "jump_target");
}

TEST_F(X86Flow, BytesThatOnlyLookLikeAShortJumpDoNotCount) {
  add_load_then("c3");
  image.add_function(0x1fef, from_hex("b8 eb 11 00 00 c3"));  // mov $0x11eb,%eax
  EXPECT_EQ(image.interrupt(0x2003), kLoadAt2000);
}

TEST_F(X86Flow, TableOfRelativeOffsetsEndsAtTheNextThingReferredTo) {
  add_load_then("48 8b 07 c3");
  image.add_function(0x3000, from_hex("48 8d 05 f9 cf 03 00 ff e0"));  // lea 0x40000(%rip),%rax
  image.put(FakeImage::kData,
            from_words({0x2000U - 0x40000, 0x2003U - 0x40000, 0x2007U - 0x40000}));
  EXPECT_EQ(image.interrupt(0x2003), "jump_target");
  EXPECT_EQ(image.interrupt(0x2007), "jump_target");

  image.add_function(0x3100, from_hex("4c 8d 05 01 cf 03 00 c3"));  // lea 0x40008(%rip),%r8
  EXPECT_EQ(image.interrupt(0x2007), "load 0x60000 at 0x2004");
}

TEST_F(X86Flow, TableOfAbsoluteAddresses) {
  add_load_then("c3");
  image.put(FakeImage::kData + 0x108, from_words({0x2003, 0}));
  EXPECT_EQ(image.interrupt(0x2003), "jump_target");
}

TEST_F(X86Flow, LabelInAnImmediate) {
  add_load_then("b8 03 20 00 00 ff e0");  // mov $0x2003,%eax; jmp *%rax
  EXPECT_EQ(image.interrupt(0x2003), "jump_target");
}

TEST_F(X86Flow, TableOfDistancesBetweenLabels) {
  // lea 0x2004(%rip),%rax; lea 0x40000(%rip),%rcx; jmp *%rax
  add_load_then("48 8d 05 f9 ff ff ff 48 8d 0d ee df 03 00 ff e0");
  EXPECT_EQ(image.interrupt(0x2003), kLoadAt2000);
  image.put(FakeImage::kData, from_words({0, -1U}));
  EXPECT_EQ(image.interrupt(0x2003), "jump_target");
}

TEST_F(X86Flow, ACompareFusedWithABranchIsFoundBehindIt) {
  image.add_function(0x2000, from_hex("48 3b 07 74 01 90 c3"));  // cmp (%rdi),%rax; je 0x2006
  EXPECT_EQ(image.interrupt(0x2005), kLoadAt2000);
  EXPECT_EQ(image.interrupt(0x2006), "jump_target");

  image.add_function(0x2010, from_hex("eb f1"));  // to the branch
  EXPECT_EQ(image.interrupt(0x2005), "not_memory");
}

TEST_F(X86Flow, LoopIsNotFusedSinceItChangesARegister) {
  image.add_function(0x2000, from_hex("48 3b 01 e2 01 90 c3"));  // cmp (%rcx),%rax; loop
  EXPECT_EQ(image.interrupt(0x2005), "not_memory");
}

TEST_F(X86Flow, ARepeatedStringInstructionIsInterruptedInPlace) {
  image.add_function(0x2000, from_hex("48 8b 03 f3 a4 c3"));  // mov (%rbx),%rax; rep movsb
  EXPECT_EQ(image.interrupt(0x2003), "store 0x60000");
  EXPECT_EQ(image.interrupt(0x2005), "store overwritten at 0x2003");

  auto nothing_left = numbered_registers();
  nothing_left[2] = 0;
  EXPECT_EQ(image.interrupt(0x2003, nothing_left), "not_memory");
}

TEST_F(X86Flow, ABranchMaySkipALockPrefix) {
  image.add_function(0x2000, from_hex("74 01 f0 ff 07 c3"));
  EXPECT_EQ(image.interrupt(0x2005), "update 0x60000 at 0x2002");
}

TEST_F(X86Flow, DataAmongTheCodeSpoilsTheFunction) {
  add_load_then("eb 01 b8 c3 90 90 90");  // jumps over a byte
  image.add_function(0x3000, from_hex("48 8b 07 c3 06"));
  EXPECT_EQ(image.interrupt(0x2003), "unsupported");
  EXPECT_EQ(image.interrupt(0x3003), "unsupported");
}

// Walking a function remembers instructions by their first bytes, and must not confuse two.
TEST_F(X86Flow, FindsEveryBoundaryInRandomCode) {
  std::mt19937 random(4);
  Code code;
  std::vector<std::uint64_t> ends_of_accesses;
  while (code.size() < 50000) {
    Code bytes(decode::kMaxInstructionBytes);
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random()); });
    const auto instruction = decode::decode_instruction(decode::InstructionSet::kX86, bytes);
    if (instruction && instruction->flow == decode::Flow::kNext && !instruction->access.gap &&
        !instruction->repeat_counter) {
      code.insert(code.end(), bytes.begin(), bytes.begin() + instruction->length);
      ends_of_accesses.push_back(0x2000 + code.size());
    }
  }
  code.push_back(std::byte{0xc3});
  image.add_function(0x2000, code);
  decode::AccessFinder finder(decode::InstructionSet::kX86, std::make_unique<FakeImage>(image));
  const auto registers = numbered_registers();
  std::uint64_t start = 0x2000;
  for (const std::uint64_t end : ends_of_accesses) {
    const auto access = finder.rebuild(end, end, std::as_bytes(std::span(registers)));
    ASSERT_TRUE(access.ip == start || access.gap == decode::TimerGap::kJumpTarget) << end;
    start = end;
  }
}

TEST_F(X86Flow, PlacesThatCannotBeExplained) {
  add_load_then("c3");
  EXPECT_EQ(image.interrupt(0x2002), "unsupported");
  EXPECT_EQ(image.interrupt(0x2005), "no_function");
  EXPECT_EQ(image.interrupt(0x2003, {1, 2}), "load unsupported at 0x2000");
}

}  // namespace
}  // namespace memprof::test
