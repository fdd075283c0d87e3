#include "memprof/decode/spe_metadata.h"

#include <gtest/gtest.h>

#include "memprof/abi/sample.h"
#include "memprof/base/error.h"

namespace memprof::decode {
namespace {

constexpr std::uint64_t kMagicOfCpu = 0x1010101010101010;
constexpr std::uint64_t kCortexA720 = 0x410fd810;
constexpr std::uint64_t kCortexX4 = 0x410fd820;

// The second CPU has the longer form that later versions of perf write.
abi::AuxtraceInfoRecord version_2(std::uint64_t second_midr) {
  return {.kind = abi::kAuxtraceArmSpe,
          .words = {2, 4, 9, 2, kMagicOfCpu, 0, 3, kCortexA720, 9, 1024, kMagicOfCpu, 5, 4,
                    second_midr, 10, 1024, 0xff}};
}

TEST(SpeMetadata, WeWriteVersion1AndItTakesTheMidrOfTheFile) {
  const auto info = spe_auxtrace_info(9, true);
  EXPECT_EQ(info.words, (std::vector<std::uint64_t>{9, 1}));
  const SpeMetadata metadata = read_spe_metadata(info).value();
  EXPECT_EQ(metadata.midr_of(3, kCortexX4), kCortexX4);
}

TEST(SpeMetadata, Version2HasAMidrForEachCpu) {
  const SpeMetadata metadata = read_spe_metadata(version_2(kCortexX4)).value();
  EXPECT_EQ(metadata.midr_of(0, 1), kCortexA720);
  EXPECT_EQ(metadata.midr_of(5, 1), kCortexX4);
}

TEST(SpeMetadata, APerThreadBufferGetsAMidrOnlyIfAllCpusShareATable) {
  EXPECT_EQ(read_spe_metadata(version_2(kCortexX4))->midr_of(abi::kAbsent, 1), kCortexA720);
  EXPECT_EQ(read_spe_metadata(version_2(0xc00fac40))->midr_of(abi::kAbsent, 1), 0);
}

TEST(SpeMetadata, OtherTracesAreNotOurs) {
  EXPECT_FALSE(read_spe_metadata({.kind = 1, .words = {9, 1}}));
}

TEST(SpeMetadata, RefusesEveryTruncation) {
  auto info = version_2(kCortexX4);
  while (!info.words.empty()) {
    info.words.pop_back();
    if (info.words.size() != 2) {
      EXPECT_THROW(read_spe_metadata(info), Error) << info.words.size();
    }
  }
}

TEST(SpeMetadata, RefusesImpossibleCountsAndLaterVersions) {
  for (const std::size_t word : {0U, 1U, 3U, 4U, 6U}) {
    auto info = version_2(kCortexX4);
    info.words[word] = UINT64_MAX;
    EXPECT_THROW(read_spe_metadata(info), Error) << word;
  }
}

}  // namespace
}  // namespace memprof::decode
