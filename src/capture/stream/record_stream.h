#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "enrichers/exit_finder.h"
#include "enrichers/huge_page_trial.h"
#include "enrichers/mapped_build_ids.h"
#include "enrichers/moved_text.h"
#include "enrichers/page_finder.h"
#include "enrichers/remap_finder.h"
#include "enrichers/thread_finder.h"
#include "heap/heap_stream.h"
#include "memprof/backend/event_plan.h"
#include "memprof/capture/record_sink.h"
#include "sample_source.h"
#include "stream/live_tasks.h"
#include "stream/round_sorter.h"
#include "stream/stack_unwinder.h"
#include "timer/timer_resolver.h"

namespace memprof::capture {

// An event as the file describes it: a timer's samples have an address there, and none has
// registers or a copy of its stack.
abi::EventAttr attr_in_file(const backend::PlannedEvent& event);

// Takes records as the rings give them, and gives them to a sink with all that a report will need
// and that can be learnt only while the program runs.
//
//   decode -+-> RoundSorter -> LiveTasks -> TimerResolver -+-> filters -> enrichers -> sink
//           +---------- unless it must be sorted ----------+
//
// A tick's address is rebuilt, and a stack unwound, from the code that was mapped at its time. So
// such samples and the records of tasks are sorted. Hardware's other samples are complete and many,
// so they go to the sink at once, and the records of tasks go with them. With none of those,
// everything waits for the sorter.
class RecordStream {
 public:
  // `only_node` is set on a machine with one NUMA node. `sink` has begun with `sources.events`. It
  // and `sources.segment` must outlive this object.
  RecordStream(const backend::EventPlan& plan, const SourceDescription& sources,
               const host::HostPaths& paths, std::optional<std::uint32_t> only_node,
               RecordSink& sink);

  // The kernel gives each copy of a stack the room of the largest. This gives the record without
  // that, perhaps in `storage`. Any thread may call it.
  abi::RecordView trimmed(abi::RecordView raw, ByteBuffer& storage) const;

  void add(abi::RecordView raw);
  void add_trace(const abi::AuxtraceRecord& header, Bytes bytes);
  // After each pass over all the rings.
  void end_round();
  // Before the events are disabled. Unlike the rest, it may be called during a round.
  void expect_end() { remaps_.stop_looking(); }
  // Passes on the records that were held back, for when the rings will get no more.
  void flush();
  // Flushes, and finishes the sink. It fills in `command.ticked_ns`.
  RecordingTotals finish(perfdata::CommandRun command = {});

  std::uint64_t newest_time() const { return newest_time_; }
  const perfdata::Losses& losses() const { return totals_.losses; }

 private:
  struct Event {
    backend::EventRole role;
    std::optional<abi::AccessTypes> direction;
    abi::SampleLayout in_ring;
    abi::SampleLayout in_file;
    std::uint64_t first_id;

    bool has_stacks() const { return in_ring.attr().samples(abi::kSampleStackUser); }
  };

  // Other ticks stand for CPU time, so they stay whatever -t says.
  bool ticks_are_the_samples() const { return !has_hardware_ && !has_bursts_; }
  const Event& event_of(abi::RecordView record) const;
  void take_sorted(DecodedRecord& record);
  void restore_moved_text();
  void write(DecodedRecord& record);
  void write_sample(abi::Sample& sample, abi::RecordView raw);
  void write_tick(const Event& event, abi::Sample& sample, abi::RecordView raw);
  void rewrite(const Event& event, const abi::Sample& sample, abi::RecordView raw);
  void write_mapping(const abi::MmapRecord& mapping, const Event& event, const abi::SampleId& id);
  void write_remaps(const std::vector<DatedMapping>& found);
  void write_notes();
  void serve_live_sink(std::uint64_t span_ns);
  void note_address(const abi::Sample& sample);
  void note_stall(const perfdata::StallEvidence& stall);
  bool passes_types(const abi::Sample& sample);

  std::vector<Event> events_;
  std::unordered_map<std::uint64_t, std::size_t> event_by_id_;
  abi::AccessTypes kept_types_;
  bool has_hardware_;
  bool has_unsorted_samples_;
  bool has_bursts_;
  std::optional<abi::CpuMode> kept_mode_;

  RoundSorter sorter_;
  LiveTasks tasks_;
  MappedFiles files_;
  MovedText moved_text_;
  TimerResolver resolver_;
  StackUnwinder unwinder_{tasks_, resolver_.files()};
  MappedBuildIds build_ids_;
  PageFinder pages_;
  HugePageTrial page_trial_;
  RemapFinder remaps_;
  ThreadFinder threads_;
  ExitFinder exits_{tasks_};
  HeapStream heap_;
  RecordSink& sink_;

  std::uint64_t newest_time_ = 0;
  std::uint64_t newest_at_last_marker_ = 0;
  std::uint64_t pages_forgotten_at_ = 0;
  std::size_t builds_told_ = 0;
  RecordingTotals totals_;
  std::uint64_t ticked_ns_ = 0;  // of the ticks that are left out too
  perfdata::CaptureCounts counts_written_;
  RoundNotes notes_;
  ByteBuffer rewritten_;
};

}  // namespace memprof::capture
