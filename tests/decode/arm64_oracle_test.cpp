#include <random>

#include <capstone/capstone.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "fake_image.h"

namespace memprof::test {
namespace {

constexpr std::uint64_t kOraclePc = 0x10000000;

// Capstone writes most numbers in hexadecimal.
std::string with_decimal_immediates(std::string text) {
  for (std::size_t at = text.find("0x"); at != std::string::npos; at = text.find("0x", at + 1)) {
    std::size_t length = 0;
    const std::uint64_t value = std::stoull(text.substr(at), &length, 16);
    text.replace(at, length, std::to_string(static_cast<std::int64_t>(value)));
  }
  std::erase(text, '#');
  return text;
}

class Arm64Oracle : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &handle_), CS_ERR_OK); }
  void TearDown() override { cs_close(&handle_); }

  std::optional<std::string> disassemble(std::uint32_t word) const {
    cs_insn* found = nullptr;
    if (cs_disasm(handle_, reinterpret_cast<const std::uint8_t*>(&word), sizeof word, kOraclePc, 1,
                  &found) == 0) {
      return std::nullopt;
    }
    std::string text = fmt::format("{} {}", found->mnemonic, found->op_str);
    cs_free(found, 1);
    return text;
  }

 private:
  csh handle_ = 0;
};

// Text and address come from one parse, so equal text shows that every field was read correctly.
TEST_F(Arm64Oracle, LoadsAndStoresReadAsCapstoneReadsThem) {
  std::mt19937 random(2);
  int compared = 0;
  for (int i = 0; i < 100000; ++i) {
    auto word = static_cast<std::uint32_t>((random() & ~0x02000000U) | 0x08000000U);
    word &= i % 4 == 0 ? ~0x001f0000U : ~0U;  // some classes need this field to be zero
    const auto expected = disassemble(word);
    const std::string text =
        decode::instruction_text(decode::InstructionSet::kArm64, from_words({word}), kOraclePc)
            .value();
    // What our decoder does not know has Capstone's own text, which would prove nothing.
    const auto decoded =
        decode::decode_instruction(decode::InstructionSet::kArm64, from_words({word}));
    const bool is_ours = decoded.value().access.gap != decode::TimerGap::kUnsupported;
    // Later versions know extensions that we do not, and shorten atomics that discard their result.
    const bool is_later_extension = !is_ours || (word & 0x3f200c00) == 0x38200000;
    // Capstone 5 prints nothing for a prefetch operation that has no name.
    const bool lacks_operand = expected && expected->find(" ,") != std::string::npos;
    if (expected && !lacks_operand && (CS_API_MAJOR == 4 || !is_later_extension)) {
      ++compared;
      ASSERT_TRUE(is_ours) << *expected;
      ASSERT_EQ(with_decimal_immediates(text), with_decimal_immediates(*expected))
          << fmt::format("{:#x}", word);
    }
  }
  EXPECT_GT(compared, 30000);
}

}  // namespace
}  // namespace memprof::test
