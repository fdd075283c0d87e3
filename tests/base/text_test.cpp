#include "memprof/base/text.h"

#include <gmock/gmock.h>

#include "memprof/base/bytes.h"
#include "memprof/base/cpu_list.h"

namespace memprof {
namespace {

using testing::ElementsAre;

TEST(Text, PrintableLeavesNothingThatSteersATerminal) {
  EXPECT_EQ(printable("a\x1b[2Jb\r\n\x7f"), "a\\x1b[2Jb\\x0d\\x0a\\x7f");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");           // CSI as one character
  EXPECT_EQ(printable("\xe2\x80\xae"), "\\xe2\\x80\\xae");  // right-to-left override
  EXPECT_EQ(printable("bad\xff\xc3"), "bad\\xff\\xc3");
  EXPECT_EQ(printable("größe 世界"), "größe 世界");
}

TEST(Text, NumbersAreReadWholeOrNotAtAll) {
  EXPECT_EQ(parse_unsigned("18446744073709551615"), ~std::uint64_t{0});
  EXPECT_EQ(parse_unsigned("0X1f"), 31);
  for (const char* bad : {"", "-1", "1x", "0x", "1.0", "18446744073709551616"}) {
    EXPECT_EQ(parse_unsigned(bad), std::nullopt) << bad;
  }
}

TEST(Text, NumbersAreWrittenForPeople) {
  EXPECT_EQ(with_commas(999), "999");
  EXPECT_EQ(with_commas(1234567), "1,234,567");
  EXPECT_EQ(counted(1, "sample"), "1 sample");
  EXPECT_EQ(counted(1200, "sample"), "1,200 samples");
  EXPECT_EQ(size_text(4096), "4 KiB");
  EXPECT_EQ(size_text(3 << 19), "1.5 MiB");
}

TEST(Text, WidthIsInColumns) {
  EXPECT_EQ(display_width(""), 0);
  EXPECT_EQ(display_width("größe"), 5);
  EXPECT_EQ(display_width("世界"), 4);
  EXPECT_THAT(wrap_words("one two three unbreakable x", 7),
              ElementsAre("one two", "three", "unbreakable", "x"));
}

TEST(Text, ASlipFindsItsName) {
  const std::vector<std::string> names{"record", "report", "stat"};
  EXPECT_EQ(nearest_name("reprot", names), "report");
  EXPECT_EQ(nearest_name("annotate", names), std::nullopt);
}

TEST(CpuList, ReadsAndWritesTheKernelsForm) {
  EXPECT_EQ(cpu_list_text(*parse_cpu_list("8,0-3,2\n")), "0-3,8");
  for (const char* bad : {"3-1", "a", "1-", "0-65536"}) {
    EXPECT_EQ(parse_cpu_list(bad), std::nullopt) << bad;
  }
}

TEST(ByteCursor, ACountThatOverflowsTakesNothing) {
  const std::uint64_t word = 7;
  ByteCursor cursor(bytes_of(word));
  EXPECT_TRUE(cursor.take(std::uint64_t{1} << 61, 8).empty());
  EXPECT_FALSE(cursor.ok());
  EXPECT_EQ(cursor.read<std::uint8_t>(), 0);
}

}  // namespace
}  // namespace memprof
