#include <gmock/gmock.h>

#include "handmade.h"
#include "reading.h"
#include "support/memprof.h"

namespace memprof::perfdata::handmade {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Container, AttributesMayBeShorterOrLongerThanOurs) {
  for (const std::uint32_t size : {64U, 72U, 80U, 96U, 104U, 112U, 120U, 128U, 136U, 144U, 400U}) {
    const File file{.attrs = {attr(1, size), attr(2, size)}, .data = sample(7, 2)};
    const ByteBuffer pipe = join(pipe_header(), record(64, join(attr(1, size), word(1))),
                                 record(64, join(attr(2, size), word(2))), sample(7, 2));
    for (const Reading& reading : {read_bytes(file.bytes()), read_bytes(pipe)}) {
      SCOPED_TRACE(size);
      const abi::EventAttr& second = reading.events.at(1).attr;
      EXPECT_THAT(Numbers({second.config, second.config1, second.config2, second.config3}),
                  ElementsAre(2, 30, size >= 72 ? 2 : 0, size >= 136 ? 3 : 0));
      EXPECT_THAT(reading.events[1].ids, ElementsAre(2));
      EXPECT_THAT(reading.sample_events, ElementsAre(1));
      EXPECT_THAT(reading.ips(), ElementsAre(7));
    }
  }
}

TEST(Container, TheFirstAttributesDidNotStateTheirSize) {
  ByteBuffer oldest = attr(1, 64);
  oldest.patch(4, 0U);
  const Reading reading = read_bytes(join(pipe_header(), record(64, join(oldest, word(5)))));
  EXPECT_THAT(reading.events.at(0).ids, ElementsAre(5));
}

TEST(Container, UnknownRecordsAreSkipped) {
  const ByteBuffer data = join(record(40, zeros(16)), record(200), sample(1), record(99, zeros(3)),
                               record(65, string("an event type of old perf")), sample(2));
  for (const ByteBuffer& bytes : {File{.data = data}.bytes(), join(pipe_start(), data)}) {
    const Reading reading = read_bytes(bytes);
    EXPECT_THAT(reading.ips(), ElementsAre(1, 2));
    EXPECT_THAT(reading.warnings, IsEmpty());
    EXPECT_FALSE(reading.notes.settings);
  }
}

TEST(Container, UnknownAndEmptyFeaturesAreSkipped) {
  File file{
      .data = sample(1),
      .features = {{1, zeros(5)}, {3, string("far")}, {9, {}}, {25, zeros(1)}, {255, zeros(9)}}};
  ByteBuffer pipe = join(pipe_start(), feature_record(word(1) << 32 | 3, string("near")));
  for (const auto& [bit, payload] : file.features) {
    pipe = join(pipe, feature_record(bit, payload));
  }
  for (const Reading& reading : {read_bytes(file.bytes()), read_bytes(join(pipe, sample(1)))}) {
    EXPECT_EQ(reading.features.hostname, "far");
    EXPECT_THAT(reading.ips(), ElementsAre(1));
    EXPECT_THAT(reading.warnings, IsEmpty());
  }
}

TEST(Container, WhatFollowsATraceOrTracingDataIsNotTakenForRecords) {
  const ByteBuffer auxtrace = join(record(71, join(word(kSampleSize), zeros(32))), sample(666));
  const ByteBuffer tracing = join(record(66, join(20U, 0U)), sample(666));
  const Reading reading =
      read_bytes(join(pipe_start(), tracing, auxtrace, sample(1), auxtrace, sample(2)));
  EXPECT_THAT(reading.ips(), ElementsAre(1, 2));
}

TEST(Container, GroupsAndNamesComeFromTheirFeatures) {
  const auto named = [](const char* name) { return join(attr(), 1U, string(name), word(1)); };
  const File file{.attrs = {attr(), attr(), attr()},
                  .data = sample(1),
                  .features = {{12, join(3U, 128U, named("a"), named("b"), named("c"))},
                               {17, join(1U, string("{anon_group}"), 1U, 2U)}}};
  const Reading reading = read_bytes(file.bytes());
  EXPECT_EQ(reading.events.at(2).name, "c");
  EXPECT_THAT(reading.features.groups, ElementsAre(FieldsAre(1, 2)));
}

TEST(Container, AnEventUpdateNamesAnEventAndOtherwiseItsCodeDoes) {
  const ByteBuffer events = join(pipe_start(), record(64, join(attr(0x82d0), word(2))));
  const ByteBuffer name = record(78, join(word(2), word(2), bytes_of("stores")));
  const ByteBuffer unit = record(78, join(word(0), word(1), bytes_of("bytes")));
  const Reading reading = read_bytes(join(events, name, unit));
  EXPECT_EQ(reading.events.at(0).name, "type 4 config 0x1cd");
  EXPECT_EQ(reading.events.at(1).name, "stores");
  EXPECT_EQ(
      read_bytes(join(events, feature_record(16, join(1U, 4U, string("cpu"))))).events[0].name,
      "cpu/config=0x1cd/");
}

TEST(Container, AnOldBuildIdLosesItsPaddingAndAGuestsIsIgnored) {
  const auto entry = [](std::uint16_t mode, const char(&path)[4]) {
    ByteBuffer bytes = record(0, join(-1, word(0xff), word(0xff), zeros(8), bytes_of(path)));
    bytes.patch(4, mode);
    return bytes;
  };
  const File file{.data = sample(1), .features = {{2, join(entry(2, "/a_"), entry(5, "/b_"))}}};
  EXPECT_THAT(read_bytes(file.bytes()).features.build_ids,
              ElementsAre(testing::Pair("/a_", "ff00000000000000ff000000")));
}

TEST(Container, ASampleWithAnUnknownIdBelongsToNoEvent) {
  for (const std::uint64_t far_id : {word(2), word(1) << 40}) {
    const ByteBuffer pipe = join(pipe_start(), record(64, join(attr(), far_id)), sample(1, far_id),
                                 sample(2, 3), sample(3, 0), record(9));
    EXPECT_THAT(read_bytes(pipe).sample_events,
                ElementsAre(1, EventSet::kUnknown, 0, EventSet::kUnknown));
  }
}

TEST(Container, EventsWhoseSamplesCannotBeToldApartAreRefused) {
  ByteBuffer no_id = attr();
  no_id.patch(offsetof(abi::EventAttr, sample_type), abi::kSampleIp);
  EXPECT_THAT(error_reading(File{.attrs = {attr(), no_id}, .data = sample(1)}.bytes()),
              HasSubstr("do not say which event"));
}

TEST(Container, TheOtherByteOrderIsRefusedByName) {
  EXPECT_THAT(error_reading(join(bytes_of_text("2ELIFREP"), zeros(200))),
              AllOf(HasSubstr("big-endian"), HasSubstr("use perf")));
}

TEST(Container, WhatIsNoRecordingIsNamedAsSuch) {
  const test::TempDir folder;
  EXPECT_THAT(error_reading(folder / "absent"), HasSubstr("there is no recording at"));
  EXPECT_THAT(error_reading(folder.write("empty", "")), HasSubstr("is empty"));
  EXPECT_THAT(error_reading(folder.write("text", "hello\n")), HasSubstr("is not a recording"));
  EXPECT_THAT(error_reading(folder.path()), HasSubstr("directory"));
  // It has no end, so this returns only if the start is enough.
  EXPECT_THAT(error_reading("/dev/zero"), HasSubstr("is not a recording"));
}

TEST(Container, APipeWithNowhereToBeCopiedNamesTheRemedy) {
  const test::Outcome outcome = test::run_program(
      {"sh", "-c", R"(echo | TMPDIR=/nowhere "$0" report -i -)", test::memprof_path()});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("/nowhere"), HasSubstr("set TMPDIR")));
}

}  // namespace
}  // namespace memprof::perfdata::handmade
