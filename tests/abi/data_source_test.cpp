#include "memprof/abi/data_source.h"

#include <gmock/gmock.h>

#include "memprof/base/error.h"

namespace memprof::abi {
namespace {

std::string described(std::uint64_t word) {
  std::string text;
  for (const auto part : {op_text, level_text, snoop_text, tlb_text, locked_text, blocked_text}) {
    text += part(DataSource::unpack(word)).value_or("?") + "; ";
  }
  return text;
}

TEST(DataSource, ReadsInTheWordsOfPerf) {
  EXPECT_EQ(described(0x10268100142), "LOAD; L1 hit; None; L1 or L2 hit; No; ?; ");
  EXPECT_EQ(described(0x11a50201042), "LOAD; RAM hit; Hit; L2 miss; No; ?; ");
  EXPECT_EQ(described(0x1a00501042), "LOAD; RAM hit; None or Miss; ?; No; ?; ");
  EXPECT_EQ(described(0x600080082), "LOAD; L3 miss; ?; ?; No; ?; ");
  EXPECT_EQ(described(0x83600008042), "LOAD; Remote core, same node Any cache hit; ?; ?; No; ?; ");
  EXPECT_EQ(described(0x1e05080144), "STORE; L1 hit; ?; ?; ?; ?; ");
  EXPECT_EQ(described(0x6d002040042), "LOAD; Uncached hit; Fwd or Peer; ?; Yes; Data Addr; ");
  EXPECT_EQ(described(0x1200000002), "LOAD; CXL; ?; ?; No; ?; ");
  EXPECT_EQ(described(0x1e05080021), "?; ?; ?; ?; ?; ?; ");
}

TEST(DataSource, EveryDefinedBitSurvivesUnpacking) {
  for (int bit = 0; bit <= 50; ++bit) {
    EXPECT_EQ(DataSource::unpack(std::uint64_t{1} << bit).pack(), std::uint64_t{1} << bit);
  }
  EXPECT_EQ(DataSource().pack(), 0x1e05080021);
}

TEST(AccessTypes, BothSpellingsMeanBoth) {
  EXPECT_EQ(parse_access_types("ldst"), AccessTypes::kBoth);
  EXPECT_EQ(parse_access_types("load,store"), AccessTypes::kBoth);
  EXPECT_EQ(parse_access_types("store"), AccessTypes::kStores);
  EXPECT_THROW(parse_access_types("fetch"), UsageError);
}

}  // namespace
}  // namespace memprof::abi
