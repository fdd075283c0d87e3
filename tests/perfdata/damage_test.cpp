#include <fcntl.h>

#include <algorithm>

#include <gmock/gmock.h>

#include "handmade.h"
#include "memprof/base/descriptor.h"
#include "reading.h"
#include "support/memprof.h"
#include "support/recording_builder.h"

namespace memprof::perfdata::handmade {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Writes samples whose ips count from 0, a round for each. Gives the offset at which each is whole.
Numbers write_numbered_samples(const std::string& path, WriterOptions options) {
  test::RecordingBuilder builder;
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  Writer writer(file.get(), path, options, builder.events, {.hostname = "recorded"}, {});
  Numbers ends;
  for (std::uint64_t ip = 0; ip < 5; ++ip) {
    builder.records.clear();
    builder.sample({.ip = ip}, ip % 2);
    writer.write_records(builder.records.bytes());
    writer.end_round();
    ends.push_back(writer.bytes_written() - sizeof(abi::RecordHeader));
  }
  writer.finish();
  return ends;
}

class CutFile : public testing::TestWithParam<Form> {
 protected:
  test::TempDir folder;
  std::string path = folder / "perf.data";
  Numbers ends = write_numbered_samples(path, GetParam().options);
};

INSTANTIATE_TEST_SUITE_P(Forms, CutFile, testing::ValuesIn(kForms),
                         [](const auto& test) { return test.param.name; });

TEST_P(CutFile, AtEveryLengthGivesEveryWholeSampleAndAWarningOrElseAnOffset) {
  for (auto length = std::filesystem::file_size(path) - 1; length > 0; --length) {
    std::filesystem::resize_file(path, length);
    Numbers whole;
    while (whole.size() < ends.size() && ends[whole.size()] <= length) {
      whole.push_back(whole.size());
    }
    try {
      const Reading reading(path);
      ASSERT_EQ(reading.ips(), whole) << length;
      ASSERT_THAT(reading.warnings,
                  ElementsAre(HasSubstr("cut short at byte " + std::to_string(length))));
    } catch (const Error& error) {
      ASSERT_EQ(whole.size(), 0) << length << ": " << error.what();
      ASSERT_THAT(error.what(), HasSubstr("is damaged at byte ")) << length;
    }
  }
}

TEST_P(CutFile, IsReportedWithAWarningAndStatusZero) {
  std::filesystem::resize_file(path, ends[3] - 1);
  const test::Outcome outcome = test::memprof({"script", "-i", path});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(std::ranges::count(outcome.out, '\n'), 3);
  EXPECT_THAT(outcome.err, HasSubstr("cut short"));
}

ByteBuffer file_of_two_samples() { return File{.data = join(sample(1), sample(2))}.bytes(); }

template <typename Value>
std::string error_with_patch(std::size_t offset, Value value) {
  ByteBuffer bytes = file_of_two_samples();
  bytes.patch(offset, value);
  return error_reading(bytes);
}

TEST(Damage, InTheHeaderIsPlacedAtItsField) {
  EXPECT_THAT(error_with_patch(kHeaderSizeAt, word(40)), HasSubstr("byte 8: the header says"));
  EXPECT_THAT(error_with_patch(kEntrySizeAt, word(0)), HasSubstr("byte 16: an event is said"));
  EXPECT_THAT(error_with_patch(kAttrsSizeAt, word(0)), HasSubstr("byte 24: 0 events"));
  EXPECT_THAT(error_with_patch(kDataOffsetAt, word(8)), HasSubstr("byte 40: the data is said"));
  EXPECT_THAT(error_with_patch(kIdsOffsetAt, ~word(0)), HasSubstr("byte 112: an event's ids"));
}

TEST(Damage, InARecordsSizeIsPlacedAtThatRecord) {
  constexpr std::size_t kSizeField = 6;
  for (const std::size_t at : {kDataAt, kDataAt + kSampleSize}) {
    const std::string place = "byte " + std::to_string(at);
    EXPECT_THAT(error_with_patch(at + kSizeField, std::uint16_t{7}),
                HasSubstr(place + ": a record says that it is 7 bytes long"));
    EXPECT_THAT(error_with_patch(at + kSizeField, std::uint16_t{999}),
                HasSubstr(place + ": a record runs past the end"));
  }
}

TEST(Damage, ATraceLongerThanTheDataDoesNotWrapRound) {
  const File file{.data = join(record(71, join(-word(48), zeros(32))), sample(1))};
  const test::TempDir folder;
  const Recording recording(folder.write("perf.data", text_of(file.bytes().bytes())));
  EXPECT_THAT([&] { recording.scan({}); },
              testing::ThrowsMessage<Error>(HasSubstr("byte 256: a record runs past the end")));
}

TEST(Damage, InAPipesEventsIsRefused) {
  EXPECT_THAT(error_reading(join(pipe_header(), sample(1))), HasSubstr("byte 16: no event"));
  EXPECT_THAT(error_reading(join(pipe_header(), record(64, zeros(63)))),
              HasSubstr("byte 16: the description of the recording is malformed"));
}

TEST(Damage, InAFeatureCostsNoSampleAndNoOtherFeature) {
  for (const std::uint32_t bit : {2U, 3U, 11U, 12U, 13U, 14U, 16U, 17U, 22U, 31U}) {
    const ByteBuffer nonsense = join(~word(0), ~word(0));
    const File file{.data = sample(1), .features = {{bit, nonsense}, {6, string("arm")}}};
    const ByteBuffer pipe = join(pipe_start(), feature_record(bit, nonsense),
                                 feature_record(6, string("arm")), sample(1));
    for (const Reading& reading : {read_bytes(file.bytes()), read_bytes(pipe)}) {
      EXPECT_THAT(reading.ips(), ElementsAre(1));
      EXPECT_EQ(reading.features.architecture, "arm");
      EXPECT_THAT(reading.features.groups, testing::IsEmpty());
      EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr(": feature " + std::to_string(bit))));
    }
  }
}

// perf sets the feature bits at the start, and writes the data's size and the features at the end.
TEST(Damage, AKilledPerfsFeatureBitsAreNotBelieved) {
  ByteBuffer bytes = File{.data = join(sample(1), sample(2)), .features = {{3, {}}}}.bytes();
  bytes.patch(kDataSizeAt, word(0));
  const Reading reading = read_bytes(join(bytes.bytes().first(kDataAt + 2 * kSampleSize - 1)));
  EXPECT_THAT(reading.ips(), ElementsAre(1));
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("never finished")));
}

TEST(Damage, AFileThatShrinksAfterItIsOpenedIsAnError) {
  const test::TempDir folder;
  const std::string path = folder / "perf.data";
  const Numbers ends = write_numbered_samples(path, {});
  const Recording recording(path);
  std::filesystem::resize_file(path, ends[1]);
  EXPECT_THAT([&] { recording.scan({}); }, testing::ThrowsMessage<Error>(HasSubstr("shrank")));
}

}  // namespace
}  // namespace memprof::perfdata::handmade
