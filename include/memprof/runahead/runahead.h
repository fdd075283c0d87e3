#pragma once

#include <ucontext.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "memprof/abi/line_use.h"
#include "memprof/abi/scan_detail.h"
#include "memprof/runahead/calibration.h"

// Runs ahead of an interrupted thread in an interpreter, and times the loads that the thread is
// about to make. Nothing here allocates, locks, makes a system call, touches errno or writes to the
// program's memory, so all of it may be called from a signal handler.
namespace memprof::runahead {

// Zydis, which is loaded at run time. It decodes vector and rare
// instructions; without it, a burst ends at the first of those.
struct ZydisFunctions {
  void* get_version = nullptr;   // ZydisGetVersion
  void* decoder_init = nullptr;  // ZydisDecoderInit
  void* decode_full = nullptr;   // ZydisDecoderDecodeFull
};

// Whether they are all there, and of the version that memprof was built with.
bool is_usable(const ZydisFunctions& zydis);

// What the bursts of a process's threads tell each other. It is lossy, and starts as zeros.
struct RecentSharing {
  std::uint64_t written_pages[2048];
  struct {
    std::uint64_t seen;
    std::uint64_t reader;
  } read_lines[128];
};

// Where ticks have lately arrived. It is lossy, and starts as zeros.
struct RecentTicks {
  std::uint32_t slots[2048];
};

// For every tick, whether or not it has a burst.
void note_tick(RecentTicks& ticks, std::uint64_t ip);

struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool holds(std::uint64_t address) const { return start <= address && address < end; }
};

// One of the process's mappings, all of which may be read. It is empty if there is no such one.
struct ReadableMapping {
  AddressRange range;
  bool is_private_and_anonymous = false;  // A load then takes no memory, and reads no file.
};

// What the threads of a process share.
struct Environment {
  Calibration calibration;
  ZydisFunctions zydis;
  // Asked before a burst first reads code or data from a 4 KiB page. It must refuse device memory.
  // It need not refuse what would fault.
  bool (*may_read)(void* context, std::uint64_t page_address) = nullptr;
  void* may_read_context = nullptr;
  // Without this, no scan is rehearsed.
  ReadableMapping (*mapping_at)(std::uint64_t address) = nullptr;
  // Another core can have a line only if there are other threads, or if its mapping is shared.
  bool has_other_threads = false;
  bool (*is_shared)(std::uint64_t address) = nullptr;
  RecentSharing* recent_sharing = nullptr;  // These two are optional.
  RecentTicks* recent_ticks = nullptr;
  std::uint64_t vdso_address = 0;  // getauxval(AT_SYSINFO_EHDR)
  // Accesses by this code are not the program's, and are never picked.
  std::uint64_t agent_code_start = 0;
  std::uint64_t agent_code_bytes = 0;
  std::uint64_t watched_address = 0;  // Burst::watched_stores counts that code's stores to it.
  const std::atomic<bool>* must_end = nullptr;  // Once this is true, the burst ends soon.
  bool wants_loads = true;
  bool wants_stores = true;
};

// An instruction that reads and writes memory makes two accesses.
struct PickedAccess {
  std::uint64_t ip = 0;
  std::uint64_t address = 0;
  std::uint32_t latency_cycles = 0;  // Zero exactly when the level is kNone or kStreaming.
  TimedLevel level = TimedLevel::kNone;
  Tlb tlb = Tlb::kUnknown;
  bool is_store = false;
  bool is_locked = false;

  // How the call chain differs from the tick's: these return addresses, innermost first, and then
  // those of the tick's that lie on the stack at or above the floor. They are not known after too
  // many calls, or once the stack pointer has been loaded.
  bool has_unknown_callers = false;
  std::span<const std::uint64_t> calls;
  std::uint64_t stack_floor = 0;
};

// Executions of an instruction that may be why ticks arrive after it: a miss, or its hits.
struct Stall {
  std::uint64_t ip = 0;
  std::uint64_t address = 0;
  std::uint64_t waiting_ip = 0;  // `ip`, or a later store that is queued behind this one.
  std::array<std::uint64_t, 2> landings{};  // Where a tick that waited for it would arrive.
  std::uint32_t line_cycles = 0;
  std::uint32_t walk_cycles = 0;
  std::uint32_t executions = 0;
  std::int32_t stride = 0;
  std::uint16_t interval = 0;  // Instructions since it last ran, or zero.
  TimedLevel level = TimedLevel::kNone;
  Tlb tlb = Tlb::kUnknown;
  bool is_load = false;
  bool is_store = false;
  bool is_locked = false;
  // Nothing overlaps its wait: its address came from an earlier miss, or waiting_ip bears it all.
  bool is_dependent = false;
  // It is in a tight loop that often starts afresh after a mispredicted branch.
  bool is_restarted = false;
  abi::ScanDetail scan;
};

// Why the run-ahead stopped. Files hold the names in channel/names.h, not these numbers.
enum class BurstEnding : std::uint32_t {
  kComplete,
  kSystemCall,
  kUnknownValue,  // a branch or an address depended on a value that the interpreter does not have
  kUnsupported,   // an instruction that it cannot follow
  kUnreadable,    // memory that faulted, or that may_read refused
  kOutOfBudget,   // too long, or too many stores
  // Only the agent gives these two.
  kNotRun,      // the tick came where no run-ahead is possible
  kNewMapping,  // memory whose mapping could not be looked up in time
};

inline constexpr std::size_t kMaxAccesses = 24;
inline constexpr std::size_t kMaxStalls = 48;
inline constexpr std::size_t kMaxLineUses = 32;

struct Burst {
  // These are in the workspace, until its next burst.
  std::span<const PickedAccess> accesses;
  std::span<const Stall> stalls;
  std::span<const abi::LineUse> lines;
  BurstEnding end = BurstEnding::kComplete;
  bool timed = false;    // If not, no access has a level: it ended too soon, or was disturbed.
  bool is_cold = false;  // It was timed with L1 and L2 emptied, so it cannot tell them from L3.
  std::uint32_t instructions = 0;
  std::uint32_t watched_stores = 0;
};

// One for each thread: kWorkspaceBytes of zeros, aligned to 64, as fresh anonymous memory is. It
// needs no other setting up, and may pass to another thread or survive a fork as it is.
struct Workspace;
inline constexpr std::size_t kWorkspaceBytes = 256 * 1024;

// The most stack that run_burst uses, Zydis included, and a fault's signal frame apart.
inline constexpr std::size_t kStackBytes = 3 * 1024;

// Runs ahead of `interrupted`, which must be the calling thread's own context as the kernel gave
// it. SIGSEGV and SIGBUS must be unblocked, with a handler that calls resume_after_fault.
// A tick is also when the kernel preempts, and then the signal comes after another task has had
// the caches. Such a burst is not timed, nor one that finds for itself that they were emptied,
// unless nearly all of the thread's bursts are such.
Burst run_burst(const Environment& environment, Workspace& workspace, const ucontext_t& interrupted,
                bool was_preempted = false);

// Whether the workspace's last burst did.
bool has_stored_to(const Workspace& workspace, std::uint64_t address);

// For the handler of a SIGSEGV or SIGBUS that the kernel raised (si_code > 0). True if it came
// from guarded.h: `faulted` has been changed, and the handler must just return. It keeps no state.
bool resume_after_fault(ucontext_t& faulted);

}  // namespace memprof::runahead
