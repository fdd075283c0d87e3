#include <fcntl.h>

#include <random>

#include <gmock/gmock.h>

#include "memprof/base/descriptor.h"
#include "reading.h"
#include "support/memprof.h"
#include "support/recording_builder.h"

namespace memprof::perfdata {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

// The files in recordings/ hold this scenario. Add to a copy of it, and leave this one as it is.
test::RecordingBuilder version_1_scenario() {
  test::RecordingBuilder builder;
  builder.events.back().ids = {2, 3};
  builder.features = {
      .hostname = "recorded",
      .kernel_release = "6.1.0",
      .recorder_version = "memprof 0.1.0",
      .architecture = "x86_64",
      .cpu_description = "A processor",
      .cpu_id = "GenuineIntel,6,85,4",
      .command_line = {"memprof", "record", "./app"},
      .cpu_count = 3,
      .online_cpu_count = 2,
      .cpu_places = {{0, 0}, {1, 0}, {0, 1}},
      .nodes = {{0, 1000, 600, {0, 1}, {0, 1}}, {2, 3000, 700, {2}, {64, 200}}},
      .memory_block_size = 128 << 20,
      .pmu_names = {{1, "software"}, {4, "cpu"}},
      .groups = {{0, 2}},
      .build_ids = {{"/bin/app", "0123456789abcdef"}, {"[kernel.kallsyms]", std::string(40, 'e')}}};
  builder.settings = {.backend = "intel",
                      .types = abi::AccessTypes::kBoth,
                      .ldlat_cycles = 30,
                      .target = "./app",
                      .directions = {{0, abi::AccessTypes::kLoads}, {1, abi::AccessTypes::kStores}},
                      .boot_id = "a-boot"};
  builder.counts = {.filtered = 7, .no_address = {{"overwritten", 5}}};
  builder.pages = {{10, 2, 100, 0x7000, 2 << 20}, {10, std::nullopt, 101, 0x9000, 0}};
  builder.comm(1, {.pid = 10, .tid = 10, .name = "app", .exec = true});
  builder.mmap(2, {.pid = 10, .tid = 10, .start = 0x1000, .length = 0x1000, .path = "/bin/app"});
  abi::Sample sample{.ip = 0x1010, .pid = 10, .tid = 11, .time = 100, .addr = 0x7008, .cpu = 2};
  sample.weight = 250;
  sample.data_src = test::kLoadFromRam;
  builder.sample(sample);
  builder.sample({.id = 3, .ip = 0x1020, .time = 101, .data_src = test::kStoreToL1}, 1);
  return builder;
}

void expect_scenario_features(const Features& features) {
  EXPECT_EQ(features.hostname, "recorded");
  EXPECT_EQ(features.kernel_release, "6.1.0");
  EXPECT_EQ(features.recorder_version, "memprof 0.1.0");
  EXPECT_EQ(features.architecture, "x86_64");
  EXPECT_EQ(features.cpu_description, "A processor");
  EXPECT_EQ(features.cpu_id, "GenuineIntel,6,85,4");
  EXPECT_THAT(features.command_line, ElementsAre("memprof", "record", "./app"));
  EXPECT_EQ(features.cpu_count, 3);
  EXPECT_EQ(features.online_cpu_count, 2);
  EXPECT_THAT(features.cpu_places, ElementsAre(FieldsAre(0, 0), FieldsAre(1, 0), FieldsAre(0, 1)));
  EXPECT_THAT(features.nodes, ElementsAre(FieldsAre(0, 1000, 600, CpuList{0, 1}, Numbers{0, 1}),
                                          FieldsAre(2, 3000, 700, CpuList{2}, Numbers{64, 200})));
  EXPECT_EQ(features.memory_block_size, 128 << 20);
  EXPECT_THAT(features.pmu_names, ElementsAre(Pair(1, "software"), Pair(4, "cpu")));
  EXPECT_THAT(features.groups, ElementsAre(FieldsAre(0, 2)));
  EXPECT_THAT(features.build_ids, ElementsAre(Pair("/bin/app", "0123456789abcdef"),
                                              Pair("[kernel.kallsyms]", std::string(40, 'e'))));
}

void expect_scenario_notes(const Notes& notes) {
  ASSERT_TRUE(notes.settings);
  EXPECT_EQ(notes.settings->backend, "intel");
  EXPECT_EQ(notes.settings->types, abi::AccessTypes::kBoth);
  EXPECT_EQ(notes.settings->ldlat_cycles, 30);
  EXPECT_EQ(notes.settings->target, "./app");
  EXPECT_THAT(notes.settings->directions,
              ElementsAre(Pair(0, abi::AccessTypes::kLoads), Pair(1, abi::AccessTypes::kStores)));
  EXPECT_EQ(notes.settings->boot_id, "a-boot");
  EXPECT_EQ(notes.counts.filtered, 7);
  EXPECT_THAT(notes.counts.no_address, ElementsAre(Pair("overwritten", 5)));
  EXPECT_THAT(notes.pages, ElementsAre(FieldsAre(10, 2, 100, 0x7000, 2 << 20),
                                       FieldsAre(10, std::nullopt, 101, 0x9000, 0)));
}

void expect_scenario(const Reading& reading) {
  expect_scenario_features(reading.features);
  expect_scenario_notes(reading.notes);
  ASSERT_EQ(reading.events.size(), 2);
  EXPECT_EQ(reading.events[0].name, "cpu/mem-loads,ldlat=30/P");
  EXPECT_EQ(reading.events[0].attr.config1, 30);
  EXPECT_EQ(reading.events[1].name, "cpu/mem-stores/P");
  EXPECT_THAT(reading.events[1].ids, ElementsAre(2, 3));
  EXPECT_THAT(reading.sample_events, ElementsAre(0, 1));
  ASSERT_THAT(reading.ips(), ElementsAre(0x1010, 0x1020));
  const abi::Sample& load = reading.samples[0];
  EXPECT_THAT(Numbers({load.pid, load.tid, load.time, load.addr, load.cpu, load.weight}),
              ElementsAre(10, 11, 100, 0x7008, 2, 250));
  EXPECT_EQ(load.data_src, test::kLoadFromRam);
}

class RoundTrip : public testing::TestWithParam<Form> {
 protected:
  Reading write_and_read(test::RecordingBuilder builder) const {
    builder.options = GetParam().options;
    return Reading(builder.write(path));
  }

  test::TempDir folder;
  std::string path = folder / "perf.data";
};

INSTANTIATE_TEST_SUITE_P(Forms, RoundTrip, testing::ValuesIn(kForms),
                         [](const auto& test) { return test.param.name; });

TEST_P(RoundTrip, KeepsEventsFeaturesNotesAndSamples) {
  const Reading reading = write_and_read(version_1_scenario());
  expect_scenario(reading);
  EXPECT_THAT(reading.warnings, IsEmpty());
}

// Every later release must read these files. Never write them again.
TEST_P(RoundTrip, AFrozenRecordingOfVersion1IsReadWhole) {
  const std::string frozen =
      test::source_dir() / "tests/perfdata/recordings" / (std::string("v1_") + GetParam().name);
  const Reading reading(frozen + ".data");
  expect_scenario(reading);
  EXPECT_THAT(reading.warnings, IsEmpty());

  const test::Outcome script = test::memprof({"script", "-i", frozen + ".data"});
  EXPECT_EQ(script.status, 0);
  EXPECT_THAT(script.out, HasSubstr("RAM hit"));
}

TEST_P(RoundTrip, AKilledRecordersFileKeepsItsDescriptionAndEveryFinishedRound) {
  const test::RecordingBuilder scenario = version_1_scenario();
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  Writer writer(file.get(), path, GetParam().options, scenario.events, scenario.features,
                scenario.settings);
  EXPECT_THAT(Reading(path).samples, IsEmpty());

  writer.write_records(scenario.records.bytes());
  writer.write_pages(scenario.pages);
  writer.write_counts(scenario.counts);
  writer.end_round();
  const Reading reading(path);
  expect_scenario(reading);
  EXPECT_THAT(reading.warnings,
              ElementsAre(HasSubstr(GetParam().options.pipe ? "cut short" : "never finished")));
  EXPECT_THAT(reading.warnings,
              ElementsAre(HasSubstr("byte " + std::to_string(writer.bytes_written()))));
}

TEST_P(RoundTrip, ARecordingWithNoSamplesIsWhole) {
  const Reading reading = write_and_read({});
  EXPECT_THAT(reading.samples, IsEmpty());
  EXPECT_THAT(reading.warnings, IsEmpty());
}

TEST_P(RoundTrip, KeepsManySamplesThatDoNotCompress) {
  test::RecordingBuilder builder;
  std::mt19937_64 random(1);
  Numbers ips(20000);
  for (std::uint64_t& ip : ips) {
    ip = random();
    builder.sample({.ip = ip, .time = random(), .addr = random(), .data_src = random()});
  }
  EXPECT_EQ(write_and_read(builder).ips(), ips);
}

TEST_P(RoundTrip, KeepsMorePagesThanOneNoteHolds) {
  test::RecordingBuilder builder;
  for (std::uint64_t page = 0; page < 5000; ++page) {
    builder.pages.push_back({.address = page << 12});
  }
  const Reading reading = write_and_read(builder);
  ASSERT_EQ(reading.notes.pages.size(), 5000);
  EXPECT_EQ(reading.notes.pages.back().address, 4999 << 12);
}

TEST_P(RoundTrip, AttributesAreOnlyAsLongAsTheirFieldsNeed) {
  test::RecordingBuilder builder;
  EXPECT_EQ(write_and_read(builder).events[0].attr.size, 128);
  builder.events[1].attr.config3 = 9;
  const Reading reading = write_and_read(builder);
  EXPECT_EQ(reading.events[0].attr.size, 136);
  EXPECT_EQ(reading.events[1].attr.config3, 9);
}

TEST_P(RoundTrip, ACommandLineTooLongForARecordCostsNothingElse) {
  test::RecordingBuilder builder;
  builder.features.command_line = {std::string(100000, 'x')};
  builder.settings.target = builder.features.command_line[0];
  builder.sample({.ip = 5});
  const Reading reading = write_and_read(builder);
  EXPECT_EQ(reading.features.command_line.size(), GetParam().options.pipe ? 0 : 1);
  EXPECT_EQ(reading.notes.settings->target, std::string(1024, 'x'));
  EXPECT_THAT(reading.ips(), ElementsAre(5));
  EXPECT_THAT(reading.warnings, IsEmpty());
}

TEST_P(RoundTrip, ATraceIsPaddedAndWhatThereIsOfACutOneIsKept) {
  const test::RecordingBuilder scenario;
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  Writer writer(file.get(), path, GetParam().options, scenario.events, {}, {});
  writer.write_counts({});
  writer.write_trace({}, bytes_of_text("before "), bytes_of_text("the wrap!"));
  writer.write_trace({}, bytes_of_text(std::string_view("odd")));
  const std::uint64_t end_of_trace = writer.bytes_written();
  writer.finish();
  EXPECT_EQ(Reading(path).trace, std::string("before the wrap!odd\0\0\0\0\0", 24));

  std::filesystem::resize_file(path, end_of_trace - 6);
  const Reading cut(path);
  EXPECT_EQ(cut.trace, "before the wrap!od");
  EXPECT_THAT(cut.warnings, ElementsAre(HasSubstr("cut short")));
}

TEST_P(RoundTrip, OtherRecordsComeBackByteForByte) {
  test::RecordingBuilder builder;
  builder.lost(9, 1234);
  EXPECT_THAT(write_and_read(builder).other_records, Contains(text_of(builder.records.bytes())));
}

TEST_P(RoundTrip, StandardInputMayBeAPipeOrAFile) {
  write_and_read(version_1_scenario());
  const std::string expected = test::memprof({"script", "-i", path}).out;
  ASSERT_THAT(expected, HasSubstr("RAM hit"));
  for (const char* line : {R"(cat "$1" | "$0" script -i -)", R"("$0" script -i - <"$1")",
                           R"(dd status=none bs=5 <"$1" | "$0" script -i /dev/stdin)"}) {
    const test::Outcome outcome = test::run_program({"sh", "-c", line, test::memprof_path(), path});
    EXPECT_EQ(outcome.status, 0) << line << outcome.err;
    EXPECT_EQ(outcome.out, expected) << line;
  }
}

TEST(Writing, APipeRefusesMoreIdsThanARecordHolds) {
  const test::TempDir folder;
  test::RecordingBuilder builder;
  builder.events[0].ids.resize(10000, 1);
  EXPECT_EQ(Reading(builder.write(folder / "file")).events[0].ids.size(), 10000);
  builder.options.pipe = true;
  EXPECT_THAT([&] { builder.write(folder / "pipe"); },
              testing::ThrowsMessage<Error>(HasSubstr("a pipe can describe only")));
}

TEST(Writing, AFullDiskIsAnError) {
  EXPECT_THAT([] { test::RecordingBuilder().write("/dev/full"); },
              testing::ThrowsMessage<Error>(HasSubstr("/dev/full")));
}

}  // namespace
}  // namespace memprof::perfdata
