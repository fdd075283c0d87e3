// The limits in docs/internals/file-format.md. Files that only claim to be large are sparse.

#include <gmock/gmock.h>

#include "handmade.h"
#include "reading.h"

namespace memprof::perfdata::handmade {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Limits : public testing::Test {
 protected:
  // A small file with one word changed, and then made long enough for any claim.
  std::string claiming(const File& file, std::size_t offset, std::uint64_t value) const {
    ByteBuffer bytes = file.bytes();
    bytes.patch(offset, value);
    std::string path = folder.write("perf.data", text_of(bytes.bytes()));
    std::filesystem::resize_file(path, 256 << 20);
    return path;
  }

  static Reading with_feature(std::uint32_t bit, const ByteBuffer& payload) {
    return read_bytes(File{.data = sample(1), .features = {{bit, payload}}}.bytes());
  }

  static ByteBuffer node(std::uint32_t id, const char* cpus) {
    return join(id, word(0), word(0), string(cpus));
  }

  test::TempDir folder;
  File small{.data = sample(1)};
};

TEST_F(Limits, EventsInAHeader) {
  EXPECT_THAT(error_reading(claiming(small, kAttrsSizeAt, word(65537) * 144)),
              HasSubstr("65537 events are claimed, and the limit is 1 to 65536"));
}

TEST_F(Limits, EventsInAPipe) {
  const ByteBuffer event = record(64, attr(1, 64));
  ByteBuffer pipe = pipe_header();
  for (int count = 0; count < 65536; ++count) {
    pipe.append(event.bytes());
  }
  EXPECT_EQ(Recording(folder.write("most", text_of(pipe.bytes()))).events().size(), 65536);
  EXPECT_THAT(error_reading(join(pipe, event)), HasSubstr("more events than the limit of 65536"));
}

TEST_F(Limits, TheLengthOfAnEvent) {
  EXPECT_EQ(error_reading(File{.attrs = {attr(1, 4080)}, .data = sample(1)}.bytes()), "");
  EXPECT_THAT(error_reading(File{.attrs = {attr(1, 4081)}, .data = sample(1)}.bytes()),
              HasSubstr("4097 bytes, and the limit is 80 to 4096"));
}

TEST_F(Limits, EventIds) {
  EXPECT_THAT(error_reading(claiming(small, kIdsSizeAt, (128 << 20) + 8)),
              HasSubstr("the limit of 16777216"));
}

TEST_F(Limits, TheLengthOfAFeature) {
  small.features[3] = string("far");
  const Reading reading(claiming(small, kDataAt + kSampleSize + 8, (64 << 20) + 1));
  EXPECT_EQ(reading.features.hostname, "");
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("feature 3 is malformed or past a limit")));
}

TEST_F(Limits, NodesAndTheirCpus) {
  EXPECT_THAT(with_feature(14, join(1U, node(0, "0-65535"))).warnings, IsEmpty());
  ByteBuffer nodes = join(4097U);
  for (std::uint32_t id = 0; id < 4097; ++id) {
    nodes.append(node(id, "").bytes());
  }
  for (const ByteBuffer& payload :
       {nodes, join(1U, node(0, "0-65536")), join(2U, node(0, "0-65535"), node(1, "0"))}) {
    EXPECT_THAT(with_feature(14, payload).warnings, ElementsAre(HasSubstr("feature 14")));
  }
}

TEST_F(Limits, RepeatsOfAFeatureDoNotMultiplyThem) {
  ByteBuffer pipe = pipe_start();
  for (std::uint32_t id = 0; id < 100; ++id) {
    pipe.append(feature_record(14, join(1U, node(id, "0-65535"))).bytes());
  }
  EXPECT_EQ(read_bytes(pipe).features.nodes.size(), 1);
}

TEST_F(Limits, MemoryBlocks) {
  const std::string ones((4 << 20) / 8 + 8, '\xff');
  const std::uint64_t bits = 8 * ones.size();
  const Reading reading = with_feature(
      22, join(word(1), word(4096), word(1), word(0), bits, bits, bytes_of_text(ones)));
  EXPECT_EQ(reading.features.memory_block_size, 0);
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("feature 22")));
}

TEST_F(Limits, InflatedSize) {
  ByteBuffer plain;
  for (int count = 0; count < 128; ++count) {
    plain.append(record(200, zeros(32760)).bytes());
  }
  const ByteBuffer four_mib = record(81, deflated(plain));
  ByteBuffer pipe = pipe_start();
  for (int count = 0; count < 100; ++count) {
    pipe.append(four_mib.bytes());
  }
  EXPECT_THAT(error_reading(pipe), HasSubstr("inflates past the limit of 256 MiB"));
}

}  // namespace
}  // namespace memprof::perfdata::handmade
