#include "stream/record_stream.h"

#include <gmock/gmock.h>

#include "capture/recorded_file.h"
#include "memprof/capture/file_sink.h"
#include "support/temp_dir.h"

namespace memprof::capture {
namespace {

using backend::EventRole;
using perfdata::LossCause;

// The id of each event is its index plus one.
class Stream : public testing::Test {
 protected:
  void begin(std::initializer_list<EventRole> roles) {
    std::vector<perfdata::Event>& events = sources.events;
    for (const EventRole role : roles) {
      const std::uint64_t own =
          role == EventRole::kTimerTicks ? abi::kSampleRegsUser : abi::kSampleDataSrc;
      plan.events.push_back({.role = role,
                             .attr = {.sample_type = abi::kSampleIdentifier | abi::kSampleIp |
                                                     abi::kSampleTid | abi::kSampleTime | own,
                                      .sample_id_all = true}});
      events.push_back(
          {.name = "event", .attr = attr_in_file(plan.events.back()), .ids = {events.size() + 1}});
    }
    sink.begin(events, {}, {.backend = "test"});
    stream.emplace(plan, sources, host::HostPaths{folder.path()}, 0, sink);
  }
  void add_sample(const abi::Sample& sample, abi::CpuMode mode = abi::CpuMode::kUser) {
    ByteBuffer record;
    abi::SampleLayout(plan.events.at(sample.id - 1).attr)
        .encode(record, sample, static_cast<std::uint16_t>(mode));
    stream->add(abi::RecordView(record.bytes()));
  }
  template <typename Body>
  void add_record(abi::RecordType type, const Body& body) {
    ByteBuffer record;
    abi::encode_record(record, type, 0, [&] {
      record.put(body);
      abi::SampleLayout(plan.events[0].attr).encode_trailer(record, {.id = 1});
    });
    stream->add(abi::RecordView(record.bytes()));
  }
  test::RecordedFile finish() {
    totals = stream->finish();
    output.publish();
    return test::RecordedFile(output.name());
  }
  static auto at_time(std::uint64_t time) { return testing::Field(&abi::Sample::time, time); }

  test::TempDir folder;
  OutputFile output{folder / "perf.data"};
  backend::EventPlan plan;
  FileSink sink{output, false};
  channel::SharedSegment segment{{}};
  SourceDescription sources;
  RecordingTotals totals;
  std::optional<RecordStream> stream;
};

TEST_F(Stream, AnEventThatOnlyCountsGivesNoSamples) {
  begin({EventRole::kCounts, EventRole::kSamples});
  add_sample({.id = 1, .time = 1, .data_src = abi::kOpLoad});
  add_sample({.id = 2, .time = 2, .data_src = abi::kOpLoad});
  add_sample({.id = 2, .time = 3, .data_src = abi::kOpNone});
  EXPECT_THAT(finish().samples, testing::ElementsAre(at_time(2), at_time(3)));
  EXPECT_EQ(totals.samples, 2);
  EXPECT_EQ(totals.not_memory, 1);
  EXPECT_EQ(totals.losses[LossCause::kUnusable], 1);
}

TEST_F(Stream, FiltersWhatTheHardwareCannotAndCountsIt) {
  plan = {.types = abi::AccessTypes::kStores,
          .filters_in_software = true,
          .only_mode = abi::CpuMode::kUser};
  begin({EventRole::kSamples});
  add_sample({.id = 1, .time = 1, .data_src = abi::kOpLoad});
  add_sample({.id = 1, .time = 2, .data_src = abi::kOpNone});
  add_sample({.id = 1, .time = 3, .data_src = abi::kOpLoad | abi::kOpStore});
  add_sample({.id = 1, .time = 4, .data_src = abi::kOpStore}, abi::CpuMode::kKernel);
  const test::RecordedFile file = finish();
  EXPECT_THAT(file.samples, testing::ElementsAre(at_time(3)));
  EXPECT_EQ(file.notes.counts.filtered, 2);
  EXPECT_EQ(totals.losses[LossCause::kOtherMode], 1);
}

TEST_F(Stream, TimerSamplesAreSortedAndLoseTheirRegisters) {
  begin({EventRole::kTimerTicks});
  add_sample({.id = 1, .time = 9}, abi::CpuMode::kKernel);
  stream->end_round();
  add_sample({.id = 1, .time = 5}, abi::CpuMode::kKernel);
  const test::RecordedFile file = finish();
  EXPECT_THAT(file.samples, testing::ElementsAre(at_time(5), at_time(9)));
  EXPECT_FALSE(file.events[0].attr.samples(abi::kSampleRegsUser));
  EXPECT_THAT(file.notes.counts.no_address, testing::ElementsAre(testing::Pair("kernel", 2)));
}

TEST_F(Stream, TicksBesideHardwareStayWhateverTheTypeAndHoldNoSampleBack) {
  plan = {.types = abi::AccessTypes::kStores, .filters_in_software = true};
  begin({EventRole::kSamples, EventRole::kTimerTicks});
  add_sample({.id = 2, .time = 2});
  add_sample({.id = 2, .time = 1});
  add_sample({.id = 1, .time = 4, .data_src = abi::kOpStore});
  add_sample({.id = 1, .time = 5, .data_src = abi::kOpLoad});
  const test::RecordedFile file = finish();
  EXPECT_THAT(file.samples, testing::ElementsAre(at_time(4), at_time(1), at_time(2)));
  EXPECT_EQ(file.notes.counts.filtered, 1);
  EXPECT_THAT(file.notes.counts.no_address, testing::IsEmpty());
  EXPECT_EQ(totals.samples, 1);
}

TEST_F(Stream, StallsAreSortedAndTheirPagesLookedUp) {
  begin({EventRole::kTimerTicks});
  const std::array<perfdata::StallEvidence, 3> stalls{{{.pid = 7, .time = 5, .address = 0x5008},
                                                       {.pid = 7, .time = 9, .address = 0x9008},
                                                       {.pid = 7, .time = 9, .address = 0x9010}}};
  ByteBuffer notes;
  perfdata::encode_stall_notes(notes, std::span(stalls).subspan(1));
  perfdata::encode_stall_notes(notes, std::span(stalls).first(1));
  abi::for_each_record(notes.bytes(), [&](abi::RecordView note) { stream->add(note); });
  const test::RecordedFile file = finish();
  EXPECT_THAT(file.notes.stalls, testing::ElementsAreArray(stalls));
  const auto page_at = [](std::uint64_t address) {
    return testing::Field(&perfdata::PageFacts::address, address);
  };
  EXPECT_THAT(file.notes.pages, testing::ElementsAre(page_at(0x5000), page_at(0x9000)));
  EXPECT_EQ(totals.samples, 0);
}

TEST_F(Stream, StallsInsideTheAgentAreLeftOut) {
  sources.segment = &segment;
  begin({EventRole::kTimerTicks});
  const std::array<perfdata::StallEvidence, 2> stalls{
      {{.pid = 7, .time = 5, .ip = 0x1100}, {.pid = 7, .time = 5, .ip = 0x2100}}};
  ByteBuffer records;
  perfdata::encode_stall_notes(records, stalls);
  abi::encode_mmap2(records,
                    {.pid = 7,
                     .start = 0x1000,
                     .length = 0x1000,
                     .prot = abi::kProtExecute,
                     .path = "/nonexistent/libmemprof-agent.so"},
                    abi::SampleLayout(plan.events[0].attr), {.pid = 7, .time = 4, .id = 1});
  abi::for_each_record(records.bytes(), [&](abi::RecordView record) { stream->add(record); });
  EXPECT_THAT(finish().notes.stalls, testing::ElementsAre(stalls[1]));
  EXPECT_EQ(totals.heap.agent_samples, 0);
}

TEST_F(Stream, ARecordThatIsTooShortIsCounted) {
  begin({EventRole::kSamples});
  ByteBuffer records;
  for (const abi::RecordType type : {abi::RecordType::kSample, abi::RecordType::kMmap2}) {
    abi::encode_record(records, type, 0, [&] { records.put(std::uint64_t{1}); });
  }
  abi::for_each_record(records.bytes(), [&](abi::RecordView record) { stream->add(record); });
  EXPECT_THAT(finish().samples, testing::IsEmpty());
  EXPECT_EQ(totals.losses[LossCause::kUnusable], 2);
}

TEST_F(Stream, CountsEachKindOfLoss) {
  begin({EventRole::kSpeTrace});
  add_record(abi::RecordType::kLost, abi::LostRecord{.id = 1, .count = 30});
  add_record(abi::RecordType::kLostSamples, std::uint64_t{4});
  add_record(abi::RecordType::kThrottle, std::array<std::uint64_t, 3>{});
  add_record(abi::RecordType::kAux, abi::AuxRecord{.flags = abi::kAuxCollision});
  add_record(abi::RecordType::kAux,
             abi::AuxRecord{.flags = abi::kAuxCollision | abi::kAuxTruncated});
  EXPECT_EQ(finish().lost, 30);
  EXPECT_THAT(
      (std::array{totals.losses[LossCause::kFullBuffer], totals.losses[LossCause::kDropped],
                  totals.losses[LossCause::kThrottled], totals.losses[LossCause::kTraceCollision],
                  totals.losses[LossCause::kTraceTruncated]}),
      testing::ElementsAre(30, 4, 1, 2, 1));
}

}  // namespace
}  // namespace memprof::capture
