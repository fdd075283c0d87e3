#include <gtest/gtest.h>

#include "fake_image.h"

namespace memprof::test {
namespace {

using decode::InstructionSet;

constexpr std::uint64_t kNothing = 0;

// For a tick after the load that `code` starts with. rax and x0 hold `loaded`, rdi holds 0x60000
// and x1 0x20000.
std::uint64_t same_object(InstructionSet set, const Code& code, std::uint64_t loaded) {
  auto image = std::make_unique<FakeImage>(set);
  image->add_function(0x2000, code);
  auto registers = numbered_registers();
  registers[0] = loaded;
  const std::uint64_t ip = 0x2000 + decode::decode_instruction(set, code).value().length;
  const decode::RebuiltAccess access = decode::AccessFinder(set, std::move(image))
                                           .rebuild(ip, ip, std::as_bytes(std::span(registers)));
  EXPECT_EQ(access.gap, decode::TimerGap::kOverwritten);
  EXPECT_EQ(access.address, 0);
  return access.same_object;
}

std::uint64_t once(std::string_view code, std::uint64_t loaded = 0x70000) {
  return same_object(InstructionSet::kX86, from_hex(std::string(code) + " c3"), loaded);
}

// The same with a jne back to the start.
std::uint64_t in_loop(std::string_view body, std::uint64_t loaded = 0x70000) {
  Code code = from_hex(std::string(body) + " 75 00 c3");
  code[code.size() - 2] = static_cast<std::byte>(1 - code.size());
  return same_object(InstructionSet::kX86, code, loaded);
}

const std::string& next_field() {
  static const std::string code = "48 8b 40 08";  // mov 8(%rax),%rax
  return code;
}

TEST(SameObject, OfAChaseIsItsNextAccess) {
  EXPECT_EQ(in_loop(next_field() + " 48 85 c0"), 0x70008);  // test %rax,%rax
  EXPECT_EQ(in_loop("48 8b 04 c7", 5), 0x60028);            // mov (%rdi,%rax,8),%rax
  EXPECT_EQ(in_loop("8b 04 87 48 98", 5), 0x60014);         // mov (%rdi,%rax,4),%eax; cltq
  EXPECT_EQ(in_loop("48 8b 04 07", 64), 0x60040);           // mov (%rdi,%rax),%rax
}

TEST(SameObject, IsNotWhatAnyOtherLoadLeadsTo) {
  EXPECT_EQ(once(next_field()), kNothing);
  EXPECT_EQ(in_loop(next_field() + " 48 8b 00"), kNothing);     // mov (%rax),%rax
  EXPECT_EQ(in_loop(next_field() + " 48 89 f8"), kNothing);     // mov %rdi,%rax
  EXPECT_EQ(in_loop(next_field() + " 48 83 e8 10"), kNothing);  // sub $16,%rax
  EXPECT_EQ(in_loop(next_field() + " ff d2"), kNothing);        // call *%rdx
  EXPECT_EQ(in_loop("48 8b 04 07 48 8b 3f"), kNothing);  // mov (%rdi,%rax),%rax; mov (%rdi),%rdi
}

TEST(SameObject, FollowsCopies) {
  // mov %rax,%rbx; call *%rdx; mov %rbx,%rax
  EXPECT_EQ(in_loop(next_field() + " 48 89 c3 ff d2 48 89 d8"), 0x70008);
  // mov %rax,-8(%rbp); call *%rdx; and then from that slot, or from another
  const std::string spilled = next_field() + " 48 89 45 f8 ff d2";
  EXPECT_EQ(in_loop(spilled + " 48 8b 45 f8"), 0x70008);
  EXPECT_EQ(in_loop(spilled + " 48 8b 45 f0"), kNothing);
  EXPECT_EQ(in_loop(spilled + " 48 89 45 f8 48 8b 45 f8"), kNothing);
}

TEST(SameObject, IsNotTheEndOfAList) {
  EXPECT_EQ(in_loop(next_field(), 0), kNothing);
  EXPECT_EQ(in_loop(next_field(), 0xdead000000000100), kNothing);
  EXPECT_EQ(in_loop("48 8b 80 00 00 01 00", 0), kNothing);  // mov 0x10000(%rax),%rax
  EXPECT_EQ(in_loop("48 8b 04 c7", UINT64_MAX), kNothing);
  EXPECT_EQ(in_loop("8b 04 87 48 98", UINT32_MAX), kNothing);
}

TEST(SameObject, OfALookUpIsTheFirstElement) {
  EXPECT_EQ(once("48 8b 44 c7 10"), 0x60010);            // mov 16(%rdi,%rax,8),%rax
  EXPECT_EQ(once("48 8b 44 c7 f8"), kNothing);           // mov -8(%rdi,%rax,8),%rax
  EXPECT_EQ(once("48 8b 04 07"), kNothing);              // mov (%rdi,%rax),%rax
  EXPECT_EQ(once("48 8b 04 f8"), kNothing);              // mov (%rax,%rdi,8),%rax
  EXPECT_EQ(once("8b 04 f8"), kNothing);                 // mov (%rax,%rdi,8),%eax
  EXPECT_EQ(once("48 8b 04 c5 00 00 04 00"), kNothing);  // mov 0x40000(,%rax,8),%rax
}

TEST(SameObject, OnArm64) {
  constexpr std::uint32_t kNext = 0xf9400400;       // ldr x0, [x0, #8]
  constexpr std::uint32_t kIndexed = 0xf8607820;    // ldr x0, [x1, x0, lsl #3]
  constexpr std::uint32_t kBackByOne = 0xb5ffffe0;  // cbnz x0, .-4
  constexpr std::uint32_t kReturn = 0xd65f03c0;
  const auto of = [](std::initializer_list<std::uint32_t> words, std::uint64_t loaded) {
    return same_object(InstructionSet::kArm64, from_words(words), loaded);
  };
  EXPECT_EQ(of({kNext, kBackByOne, kReturn}, 0x70000), 0x70008);
  EXPECT_EQ(of({kNext, kReturn}, 0x70000), kNothing);
  EXPECT_EQ(of({kIndexed, kBackByOne, kReturn}, 5), 0x20028);
  EXPECT_EQ(of({kIndexed, kReturn}, 5), 0x20000);
}

}  // namespace
}  // namespace memprof::test
