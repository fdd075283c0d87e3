#pragma once

#include <cstdint>
#include <optional>

#include "memprof/runahead/runahead.h"

namespace memprof::runahead {

// Finds the accesses that a hardware prefetcher can follow. It outruns the interpreter, so they
// time as hits wherever their data lives. It starts as zeros.
class Streams {
 public:
  // The steps in one direction that an instruction has just taken.
  struct Run {
    std::uint64_t ip = 0;
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    std::int64_t stride = 0;
    std::uint32_t went_back = 0;  // How far it has jumped back after a run, in this burst.
    std::uint16_t steps = 0;
    std::uint16_t first_load = 0;  // Counted among the burst's loads.
    std::uint16_t last_load = 0;
    bool is_even = false;
    bool halves = false;           // The last step was about half of the one before it.
    bool follows_another = false;  // This instruction has also jumped, in this burst.
  };

  // One instruction may scan two arrays: the one that it reads, and the one that it writes.
  static std::uint64_t stream_of(std::uint64_t ip, bool is_store) {
    return ip | std::uint64_t{is_store} << 56;
  }

  void begin_burst();
  const Run& note_access(std::uint64_t ip, std::uint64_t address);
  // `run` as it has grown since note_access gave it.
  Run latest(const Run& run) const;

  struct Scan {
    bool is_streaming = false;        // It scans data that is not known to be in L1 or L2.
    std::uint32_t source_cycles = 0;  // The latency of where that data lives, or zero.
  };
  // It may time an address that the same instruction accessed in an earlier burst, where `may_load`
  // allows.
  struct Permission {
    bool (*may_load)(void* context, std::uint64_t address);
    void* context;
  };
  Scan classify(const Run& run, const Calibration& calibration, Permission permission);

  struct Course {
    std::uint64_t last;        // Where the burst left it.
    AddressRange seen;         // Where any burst found it.
    std::uint64_t walk_bytes;  // How far it went back to begin again, or zero if none saw that.
    // If it walks down columns, several of which share a line, how far apart they are. Else zero.
    std::uint64_t column_bytes;
    bool is_advancing;  // Each of the last few found it further on.
  };
  // Of a scan that was classified in this burst, and that was still going at its end.
  std::optional<Course> course_of(std::uint64_t stream) const;

 private:
  static constexpr unsigned kRuns = 128;
  static constexpr unsigned kHistories = 128;
  static constexpr unsigned kRemembered = 4;

  // Where an instruction was scanning in its last few bursts, newest first.
  struct History {
    std::uint64_t ip;
    std::uint64_t addresses[kRemembered];
    AddressRange seen;
    std::uint32_t walk_bytes;
    std::uint32_t stride;
    std::uint32_t
        spacing;  // The longest that divides the stride and all that lies between addresses.
    std::uint32_t burst;
    std::uint32_t witness_cycles;
    std::uint32_t source_cycles;
    std::uint8_t count;
    bool is_resident;
    bool is_advancing;
  };

  struct Witness {
    std::uint64_t address;
    std::uint32_t cycles;
  };
  static constexpr unsigned kWitnesses = 8;

  std::uint32_t time_witness(std::uint64_t address, const Calibration& calibration,
                             Permission permission);
  void judge(History& history, const Run& run, const Calibration& calibration,
             Permission permission);

  static void note_course(History& history, const Run& run);

  std::size_t slot_of_run(std::uint64_t ip) const;
  bool fills_burst(const Run& run) const;

  std::uint32_t burst_;
  std::uint16_t loads_;
  unsigned witness_count_;
  Witness witnesses_[kWitnesses];  // Those of this burst.
  Run runs_[kRuns];
  History histories_[kHistories];
};

}  // namespace memprof::runahead
