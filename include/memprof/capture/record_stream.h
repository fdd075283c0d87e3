#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "memprof/abi/sample.h"
#include "memprof/backend/event_plan.h"
#include "memprof/capture/mapped_build_ids.h"
#include "memprof/capture/page_finder.h"
#include "memprof/capture/recording_totals.h"
#include "memprof/capture/remap_finder.h"
#include "memprof/capture/ring_reader.h"
#include "memprof/capture/round_sorter.h"
#include "memprof/capture/thread_finder.h"
#include "memprof/capture/timer_resolver.h"
#include "memprof/perfdata/writer.h"

namespace memprof::capture {

class HeapStream;

// An event as the file describes it: a timer's samples have an address there, and no registers.
abi::EventAttr attr_in_file(const backend::PlannedEvent& event);

// Takes records as the rings give them, and writes them as the file wants them. Ticks are first put
// in time order, because an address is rebuilt from the code that was mapped at the time. Beside a
// hardware backend's ticks all else goes straight through, and otherwise it is sorted with them.
class RecordStream {
 public:
  // `events` are the plan's, as given to `writer`, which must outlive this object.
  RecordStream(const backend::EventPlan& plan, std::span<const perfdata::Event> events,
               const host::HostPaths& paths, PageFinder pages, perfdata::Writer& writer);

  // Before any record. `heap` must outlive this object.
  void track_heap(HeapStream& heap) { heap_ = &heap; }

  void add(abi::RecordView record);
  void add_trace(const abi::AuxtraceRecord& header, RingBytes bytes);
  // After each pass over all the rings.
  void end_round();
  // Before the events are disabled. Unlike the rest, it may be called during a round.
  void expect_end() { remaps_.stop_looking(); }
  // Writes the records that were held back, for when the rings will get no more.
  void flush();
  // Flushes, and completes the file. It fills in `command.ticked_ns`.
  void finish(perfdata::CommandRun command = {});

  bool resolves_timer_samples() const { return resolver_.has_value(); }
  std::uint64_t newest_time() const { return remaps_.newest_time(); }
  const RecordingTotals& totals() const { return totals_; }
  const std::vector<MappedBuild>& builds() const { return build_ids_.builds(); }

 private:
  struct Source {
    backend::EventRole role;
    std::optional<abi::AccessTypes> direction;
    abi::SampleLayout in_ring;
    abi::SampleLayout in_file;
    std::uint64_t first_id;
  };

  // Other ticks stand for CPU time, so they stay whatever -t says.
  bool ticks_are_the_samples() const { return !has_hardware_ && !has_bursts_; }
  const Source& source_of(abi::RecordView record) const;
  void add_note(abi::RecordView note);
  void take_sorted(abi::RecordView record);
  void write(abi::RecordView record);
  void write_sample(abi::RecordView record);
  void write_tick(const Source& source, abi::Sample& sample, abi::RecordView record);
  void write_mapping(abi::RecordView record);
  void write_remaps(std::span<const DatedMapping> found);
  void note_new_address_space(abi::RecordView record);
  void note_address(const abi::Sample& sample);
  void note_stall(const perfdata::StallEvidence& stall);
  bool passes_types(const abi::Sample& sample);
  void write_notes(std::span<const perfdata::PageFacts> pages);

  std::vector<Source> sources_;
  std::unordered_map<std::uint64_t, std::size_t> source_by_id_;
  abi::AccessTypes kept_types_;
  bool has_hardware_;
  bool has_bursts_;
  std::optional<abi::CpuMode> kept_mode_;
  std::optional<TimerResolver> resolver_;
  RoundSorter sorter_;
  MappedBuildIds build_ids_;
  PageFinder pages_;
  RemapFinder remaps_;
  ThreadFinder threads_;
  perfdata::Writer& writer_;
  HeapStream* heap_ = nullptr;

  std::uint64_t newest_at_last_marker_ = 0;
  RecordingTotals totals_;
  std::uint64_t ticked_ns_ = 0;  // of the ticks that are left out too
  perfdata::CaptureCounts counts_written_;
  ByteBuffer rewritten_;
  std::vector<perfdata::StallEvidence> stalls_;  // of this round
};

}  // namespace memprof::capture
