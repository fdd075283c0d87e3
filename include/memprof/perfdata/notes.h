#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memprof/abi/data_source.h"
#include "memprof/abi/record.h"
#include "memprof/perfdata/heap_notes.h"
#include "memprof/perfdata/line_notes.h"
#include "memprof/perfdata/page_trial.h"
#include "memprof/perfdata/probe_notes.h"
#include "memprof/perfdata/stall_notes.h"
#include "memprof/perfdata/thread_area.h"

// What memprof adds to perf.data. docs/internals/file-format.md has the encoding.
namespace memprof::perfdata {

inline constexpr std::uint32_t kNotesVersion = 1;

// The machine's clocks at one moment, in nanoseconds. They relate the samples' times to those that
// programs and file systems use.
struct ClockReading {
  std::uint64_t raw = 0;  // CLOCK_MONOTONIC_RAW
  std::uint64_t monotonic = 0;
  std::uint64_t boot = 0;
  std::uint64_t real = 0;

  friend bool operator==(const ClockReading&, const ClockReading&) = default;
};

// How the recording was made. Known before the first sample.
struct CaptureSettings {
  std::string backend;
  abi::AccessTypes types = abi::AccessTypes::kBoth;
  std::optional<std::uint64_t> ldlat_cycles;
  std::string target;  // for people: the command, "pid 12" or "all CPUs"
  // By event index: those events that sample one direction only.
  std::map<std::size_t, abi::AccessTypes> directions;
  // The kernel's boot id. Its symbols are valid for this recording while the id is the same.
  std::string boot_id;
  std::optional<LevelTimes> level_times;  // of the probe backend
  std::uint64_t ticks_per_burst = 1;      // likewise
  bool notes_stalls = false;              // its bursts wrote StallEvidence
  std::optional<ClockReading> began;
};

// How a launched command ended.
struct CommandRun {
  std::optional<std::uint64_t> status;  // as a shell gives it, or would for what stopped `record`
  // Its CPU time, and the part that the probe's ticks stand for. Zeros if they cannot be compared.
  std::uint64_t cpu_ns = 0;
  std::uint64_t ticked_ns = 0;
  // Its CPU time in the kernel; zero if not all of the run was sampled.
  std::uint64_t system_ns = 0;
  std::optional<std::uint64_t> user_ns;  // the rest; nothing in that case, or from memprof 0.1.0
  bool was_running = false;  // when a signal stopped `record`, so that `status` is not its own

  friend bool operator==(const CommandRun&, const CommandRun&) = default;
};

// What the samples themselves cannot say. Running totals: the last in a file are the final ones.
struct CaptureCounts {
  std::uint64_t filtered = 0;  // samples that -t kept out of the file
  // Timer samples in the file that have no data address, by the key of the reason.
  std::map<std::string, std::uint64_t> no_address;
  CommandRun command;
  std::optional<ClockReading> ended;
  PageTrial page_trial;

  friend bool operator==(const CaptureCounts&, const CaptureCounts&) = default;
};

// Where the recorder found a sampled page, for samples that do not say so themselves.
struct PageFacts {
  std::uint32_t pid = 0;
  std::optional<std::uint32_t> node;
  std::uint64_t time = 0;       // of the sample that prompted the look-up
  std::uint64_t address = 0;    // rounded down to 4 KiB
  std::uint64_t page_size = 0;  // zero if not known
};

struct Notes {
  std::optional<CaptureSettings> settings;  // absent from a file that perf recorded
  CaptureCounts counts;
  std::vector<PageFacts> pages;
  std::vector<ThreadArea> thread_areas;
  std::vector<StallEvidence> stalls;
  std::vector<BurstLines> bursts;
  HeapNotes heap;
  ProbeNotes probe;
};

// Adds what a record of type kMemprofNote says. False if it is ours and malformed. Throws Error
// for a version that is newer than kNotesVersion.
bool read_note(abi::RecordView record, Notes& notes);

}  // namespace memprof::perfdata
