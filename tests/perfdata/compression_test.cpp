#include <gmock/gmock.h>

#include "handmade.h"
#include "reading.h"

namespace memprof::perfdata::handmade {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

ByteBuffer compressed(Bytes stream) { return record(81, join(stream)); }

ByteBuffer compressed2(Bytes stream) {
  return record(83, join(word(stream.size()), stream, zeros(-stream.size() % 8)));
}

ByteBuffer three_samples() { return join(sample(1), sample(2), sample(3)); }

TEST(Compression, BothRecordTypesHoldOneStreamThatMayBeSplitAnywhere) {
  const ByteBuffer stream = deflated(three_samples());
  for (const auto wrap : {compressed, compressed2}) {
    for (std::size_t split = 0; split <= stream.size(); ++split) {
      const Reading reading = read_bytes(join(pipe_start(), wrap(stream.bytes().first(split)),
                                              record(68), wrap(stream.bytes().subspan(split))));
      EXPECT_THAT(reading.ips(), ElementsAre(1, 2, 3)) << split;
      EXPECT_THAT(reading.warnings, IsEmpty());
    }
  }
}

TEST(Compression, ARecordMaySpanCompressedOnesWithAPlainOneBetween) {
  const ByteBuffer plain = three_samples();
  for (std::size_t split = 1; split < plain.size(); ++split) {
    const ByteBuffer first = deflated(join(plain.bytes().first(split)));
    const ByteBuffer second = deflated(join(plain.bytes().subspan(split)));
    const File file{.data =
                        join(compressed(first.bytes()), record(68), compressed(second.bytes()))};
    const Reading reading = read_bytes(file.bytes());
    EXPECT_THAT(reading.ips(), ElementsAre(1, 2, 3)) << split;
    EXPECT_THAT(reading.warnings, IsEmpty());
  }
}

TEST(Compression, OneRecordMayInflateToMegabytes) {
  ByteBuffer plain;
  for (std::uint64_t ip = 0; ip < 100; ++ip) {
    plain.append(join(sample(ip), record(200, zeros(50001))).bytes());
  }
  const Reading reading = read_bytes(join(pipe_start(), compressed(deflated(plain).bytes())));
  ASSERT_EQ(reading.samples.size(), 100);
  EXPECT_EQ(reading.ips().back(), 99);
}

TEST(Compression, AStreamThatEndsInsideARecordIsCut) {
  const ByteBuffer stream = deflated(join(three_samples().bytes().first(2 * kSampleSize + 9)));
  const Reading reading = read_bytes(join(pipe_start(), compressed(stream.bytes())));
  EXPECT_THAT(reading.ips(), ElementsAre(1, 2));
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("cut short")));
}

TEST(Compression, DamageIsPlacedAtItsCompressedRecord) {
  const auto error_with = [](const ByteBuffer& data) {
    return error_reading(File{.data = join(record(68), data)}.bytes());
  };
  EXPECT_THAT(error_with(compressed(bytes_of("no zstd here"))), HasSubstr("byte 264: zstd says"));
  EXPECT_THAT(error_with(record(83, join(word(9), zeros(8)))),
              HasSubstr("byte 264: compressed data is longer than its record"));
  EXPECT_THAT(error_with(compressed(deflated(zeros(8)).bytes())),
              HasSubstr("byte 264: a compressed record is 0 bytes long"));
}

TEST(Compression, IsNotNestedAndDoesNotStartAfterPlainSamples) {
  const ByteBuffer once = compressed(deflated(sample(1)).bytes());
  EXPECT_THAT(error_reading(join(pipe_start(), compressed(deflated(once).bytes()))),
              HasSubstr("a compressed record stands among plain ones"));
  EXPECT_THAT(error_reading(File{.data = join(sample(1), once)}.bytes()),
              HasSubstr("byte 280: a compressed record stands among plain ones"));
}

}  // namespace
}  // namespace memprof::perfdata::handmade
