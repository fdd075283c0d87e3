#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "memprof/abi/control_page.h"
#include "memprof/abi/data_source.h"
#include "memprof/runahead/calibration.h"

// The memory that a recorder shares with the agents in the processes that it records: a Header,
// every ring's RingControl, and every ring's data. It is a sealed, sparse memfd, so it has no name
// to leave behind, cannot shrink under a writer, and costs only the pages that are touched.
//
// Any recorded process can write anywhere in it. So each side works from its own copy of the
// geometry, masks every position, and never follows a pointer that it finds there.
namespace memprof::channel {

// Changes with any layout in this module.
inline constexpr std::uint64_t kMagic = 0x07'6e'61'68'63'70'6d'00;

// What stamps a heap log's records. The recorder converts the stamps to the samples' clock.
enum class HeapClock : std::uint8_t { kMonotonicRaw, kArchitectedCounter };

// What the recorder asks of every agent. It never changes during a recording.
struct Settings {
  bool probe = false;
  bool heap = false;
  bool all_allocations = false;  // with no budget
  bool call_chains = false;
  // The user chose the probe, so programs get it even where it is not certain to be harmless.
  bool insists = false;
  abi::AccessTypes types = abi::AccessTypes::kBoth;
  HeapClock heap_clock = HeapClock::kMonotonicRaw;
  std::uint64_t tick_period_ns = 0;  // of a thread's CPU time
  std::uint64_t ticks_per_burst = 1;
  runahead::Calibration calibration;
};

// A ring has one writer at a time, which claims it.
enum class Pool : std::uint8_t {
  kRecords,     // borrowed for one burst or record, so that any number of threads can share them
  kHeapOwned,   // kept by one thread for as long as it likes
  kHeapShared,  // borrowed by the threads that found no ring to keep
};
inline constexpr std::size_t kPoolCount = 3;

struct PoolGeometry {
  std::uint64_t rings = 0;
  std::uint64_t ring_bytes = 0;  // a power of two
  std::uint64_t controls_offset = 0;
  std::uint64_t data_offset = 0;
};

struct Geometry {
  std::uint64_t total_bytes = 0;
  std::array<PoolGeometry, kPoolCount> pools;

  const PoolGeometry& operator[](Pool pool) const { return pools[static_cast<std::size_t>(pool)]; }
};

struct Owner {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;

  std::uint64_t word() const { return std::uint64_t{pid} << 32 | tid; }
  static Owner of(std::uint64_t word) {
    return {.pid = static_cast<std::uint32_t>(word >> 32), .tid = static_cast<std::uint32_t>(word)};
  }
};

struct alignas(64) RingControl {
  abi::ControlPage page;     // only data_head and data_tail are used
  std::uint64_t owner;       // Owner::word(), or zero while the ring is free
  std::uint64_t gave_up_at;  // one more than the tail that a writer waited on in vain
  std::uint32_t waiting;     // futex: 1 while the writer sleeps for room
};

// What did not reach the recorder.
enum class Loss : std::uint8_t { kSamples, kTaskRecords, kHeapRecords };
inline constexpr std::size_t kLossCount = 3;

// The part of the header that is written once, before any agent starts.
struct Identity {
  std::uint64_t magic = kMagic;
  std::array<char, 32> cookie{};
  // The recorder's, as inodes. Zero if they are not known.
  std::uint64_t pid_namespace = 0;
  std::uint64_t network_namespace = 0;
  std::uint64_t time_namespace = 0;
  std::int64_t boot_date_ns = 0;  // as its monotonic clock has it
  Geometry geometry;
};

// The bits of Header::recorder that hold a thread's id. The kernel clears them when it dies.
inline constexpr std::uint32_t kLiveRecorderMask = 0x3fffffff;

// An agent's question about a file that its process has loaded. See code_scan.h.
struct ScanRequest {
  enum State : std::uint32_t { kFree, kBeingWritten, kAsked };

  std::uint32_t state;
  std::uint32_t pid;
  std::uint64_t key;
  std::array<char, 4080> path;  // as the loader has it; empty for the program itself
};

struct Header {
  Identity identity;
  Settings settings;
  alignas(64) std::uint32_t recorder;  // a robust futex
  std::uint32_t sampling;              // 0 during a delay, and once the recording has ended
  // It goes up every 17 ms. An agent can branch on it, where a burst stops at a true clock's value.
  std::uint8_t coarse_time;
  // The recorder keeps measuring these. A mix of two sets that follow each other is as good.
  runahead::LevelCycles levels;
  alignas(64) std::uint32_t wakeups;  // futex: goes up to wake the recorder
  std::uint32_t notices;              // futex: goes up when a process is left without ticks
  std::uint32_t wakeup_pending;       // 1 from a wake-up until the next drain
  alignas(64) std::array<std::uint64_t, kLossCount> lost;
  // Pids, each at its own number modulo the size. See Channel::expect.
  std::array<std::uint32_t, 256> expected;
  std::array<std::uint64_t, 64> brief_runs;      // See the agent's brief_programs.h.
  std::uint32_t scans_requested;                 // futex
  std::uint32_t scans_finished;                  // futex
  std::array<std::uint64_t, 1024> scan_results;  // each a key, plus one if the file is hazardous
  std::array<ScanRequest, 8> scan_requests;
};

// To or from Header::levels, which one side writes while the other reads.
inline void copy_levels(const runahead::LevelCycles& from, runahead::LevelCycles& to) {
  const auto copy = [](const std::uint32_t& source, std::uint32_t& target) {
    __atomic_store_n(&target, __atomic_load_n(&source, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
  };
  copy(from.thresholds.l2, to.thresholds.l2);
  copy(from.thresholds.l2_or_l3, to.thresholds.l2_or_l3);
  copy(from.thresholds.l3, to.thresholds.l3);
  copy(from.thresholds.l3_or_ram, to.thresholds.l3_or_ram);
  copy(from.thresholds.ram, to.thresholds.ram);
  copy(from.l2_cycles, to.l2_cycles);
  copy(from.l3_cycles, to.l3_cycles);
  copy(from.ram_cycles, to.ram_cycles);
  static_assert(sizeof from == 8 * sizeof(std::uint32_t));
}

// Holds "PID:FD:NAME:SECRET:COOKIE". The memory is the recorder's descriptor FD. A process that may
// not open that through procfs sends SECRET to the abstract socket kNamePrefix + NAME, and is sent
// the descriptor if it is one of those being recorded. COOKIE is never sent, so it proves that the
// memory is the recorder's. The value is only ever in an environment, which other users cannot
// read.
inline constexpr const char* kAddressVariable = "MEMPROF_CHANNEL";
inline constexpr std::string_view kNamePrefix = "memprof-";
inline constexpr std::size_t kNameLength = 16;
inline constexpr std::size_t kSecretLength = 32;

// Set, to nothing, where the user has an LD_PRELOAD of their own. The agent can then always take
// two variables out of the program's sight, and an odd number would leave a gap that cannot be
// filled.
inline constexpr const char* kSpareVariable = "MEMPROF_SPARE";

}  // namespace memprof::channel
