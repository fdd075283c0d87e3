#include <gtest/gtest.h>

#include "fake_image.h"

namespace memprof::test {
namespace {

constexpr std::uint64_t kResume = 1U << 16;
constexpr std::uint64_t kDescending = 1U << 10;

// A tick at an instruction that follows `mov (%rbx),%rdx`.
std::string tick_at(std::string_view code, std::uint64_t flags, std::uint64_t rsi = 0x50100,
                    std::uint64_t rdi = 0x60100) {
  FakeImage image(decode::InstructionSet::kX86);
  image.add_function(0x2000, from_hex("48 8b 13 " + std::string(code) + " c3"));
  auto registers = numbered_registers();
  registers.resize(18);
  registers[4] = rsi;
  registers[5] = rdi;
  registers[8] = 0x2003;
  registers[9] = flags;
  return image.interrupt(0x2003, registers);
}

TEST(PageFault, TheTickStaysAtTheInstructionThatIsToRunAgain) {
  EXPECT_EQ(tick_at("48 89 07", 0), "load 0x20000 at 0x2000");  // mov %rax,(%rdi)
  EXPECT_EQ(tick_at("48 89 07", kResume), "fault: store 0x60100");
  EXPECT_EQ(tick_at("90", kResume), "fault: not_memory");
}

TEST(PageFault, TheRegistersAreThoseBeforeTheInstruction) {
  EXPECT_EQ(tick_at("48 8b 00", kResume), "fault: load 0x10000");   // mov (%rax),%rax
  EXPECT_EQ(tick_at("50", kResume), "fault: store 0x7fff8");        // push
  EXPECT_EQ(tick_at("ff d0", kResume), "fault: store 0x7fff8");     // call *%rax
  EXPECT_EQ(tick_at("58", kResume), "fault: load 0x80000");         // pop
  EXPECT_EQ(tick_at("8f 04 24", kResume), "fault: store 0x80008");  // pop (%rsp)
  EXPECT_EQ(tick_at("c9", kResume), "fault: load 0x70000");         // leave
  EXPECT_EQ(tick_at("aa", kResume), "fault: store 0x60100");        // stosb
  EXPECT_EQ(tick_at("64 48 8b 00", kResume), "fault: load thread_local");
}

TEST(PageFault, ARepeatedInstructionFaultsOnlyWhereAPointerEntersAPage) {
  constexpr std::string_view kCopyBytes = "f3 a4";
  constexpr std::string_view kCopyWords = "f3 48 a5";
  EXPECT_EQ(tick_at(kCopyBytes, kResume), "store 0x60100");
  EXPECT_EQ(tick_at(kCopyBytes, 0, 0x50100, 0x61000), "store 0x61000");
  EXPECT_EQ(tick_at(kCopyBytes, kResume, 0x50100, 0x61000), "fault: store 0x61000");
  EXPECT_EQ(tick_at(kCopyBytes, kResume, 0x51000, 0x60100), "fault: load 0x51000");
  EXPECT_EQ(tick_at(kCopyWords, kResume, 0x50100, 0x60ff8), "store 0x60ff8");
  EXPECT_EQ(tick_at(kCopyWords, kResume, 0x50100, 0x60ffc), "fault: store 0x60ffc");
  EXPECT_EQ(tick_at(kCopyWords, kResume | kDescending, 0x50100, 0x60ff8), "fault: store 0x60ff8");
}

}  // namespace
}  // namespace memprof::test
