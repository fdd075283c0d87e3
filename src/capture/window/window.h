#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "memprof/capture/record_sink.h"
#include "memprof/perfdata/event_set.h"
#include "memprof/perfdata/writer.h"
#include "window/task_history.h"
#include "window/window_heap.h"

namespace memprof::capture {

// The recent rounds of a recording, and what older ones established. A window is whole rounds, so
// that the counts in its notes are exactly those of its samples:
//
//     forgotten       the window        waiting for their heap objects
//   . . . . . . [ # # # # # # # # # # ] # #
//        |
//        +--> TaskHistory, WindowHeap, pages: only what a sample can still refer to
//
// Two clocks are in use. Rounds end on the recorder's, which runs on while the program sleeps.
// Records have their own, which need not be one that the recorder can read.
class Window {
 public:
  using Duration = std::chrono::nanoseconds;
  // Since the recording began.
  struct Span {
    Duration start{0};
    Duration end{0};
  };

  Window(std::span<const perfdata::Event> events, Duration length);

  void add(abi::RecordView record);
  void add_trace(const abi::AuxtraceRecord& header, Bytes bytes);
  void add_notes(const RoundNotes& notes);
  // `now` is since the recording began.
  void end_round(Duration now);

  Span write(perfdata::Writer& writer) const;

 private:
  struct Trace {
    abi::AuxtraceRecord header;
    ByteBuffer bytes;
  };

  // Since the recording began.
  struct Totals {
    perfdata::CaptureCounts counts;
    perfdata::BurstCounts bursts;
    std::uint64_t agent_samples = 0;
    Duration elapsed{0};
    std::uint64_t newest_time = 0;
    std::uint64_t newest_address_time = 0;
  };

  struct Round {
    ByteBuffer records;
    std::vector<Trace> traces;
    Pids pids;
    std::uint64_t oldest_sample = perfdata::kForever;
    std::uint64_t oldest_tick = perfdata::kForever;
    std::uint64_t newest_tick = 0;
    Totals totals;  // as of its end
  };

  struct Unsampled {
    perfdata::UnsampledProcess process;
    Duration noted_at;
  };

  void add_sample(abi::RecordView record);
  void add_note(abi::RecordView record);
  void note_address(std::uint32_t pid, std::uint64_t address, std::uint64_t time);
  bool is_matched(const Round& round) const;
  void slide();
  void forget_state();
  void write_notes(perfdata::Writer& writer, const Pids& pids, std::uint64_t since) const;
  void write_totals(perfdata::Writer& writer) const;

  perfdata::EventSet events_;
  Duration length_;
  std::uint64_t length_ns_;

  Round open_;
  Totals totals_;
  Totals before_;  // as of the end of the last round that was forgotten
  std::deque<Round> rounds_;
  std::deque<Round> unmatched_;

  std::uint64_t horizon_ = 0;  // what things were like before this is no longer known
  Duration forgot_at_{0};
  TaskHistory tasks_;
  WindowHeap heap_;
  std::deque<perfdata::PageFacts> pages_;
  std::vector<Unsampled> unsampled_;
  std::optional<perfdata::LevelTimes> level_times_;
  ByteBuffer trace_description_;
};

}  // namespace memprof::capture
