#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "memprof/abi/event_attr.h"
#include "memprof/abi/scan_detail.h"
#include "memprof/channel/channel.h"
#include "memprof/freestanding/unsampled_reason.h"
#include "memprof/runahead/runahead.h"
#include "memprof/unwind/walk.h"

// The records in Pool::kRecords, and the calls that send them. Each call borrows a ring, writes and
// gives it back. It makes no system call and never waits: what finds no room is counted as lost,
// and the call gives false. Samples and records of tasks and mappings are laid out as the kernel's.
namespace memprof::channel {

using freestanding::UnsampledReason;
using runahead::BurstEnding;

inline constexpr std::uint64_t kAccessEventId = 1;
inline constexpr std::uint64_t kTickEventId = 2;
// A second id of the ticks' event, for those that the recorder takes with the kernel's timer.
inline constexpr std::uint64_t kTimerEventId = 3;

inline constexpr std::uint64_t kSharedSampleFields =
    abi::kSampleIdentifier | abi::kSampleIp | abi::kSampleTid | abi::kSampleTime | abi::kSampleCpu |
    abi::kSamplePeriod | abi::kSampleCallchain;
inline constexpr std::uint64_t kAccessSampleFields =
    kSharedSampleFields | abi::kSampleAddr | abi::kSampleWeight | abi::kSampleDataSrc;
inline constexpr std::uint64_t kTickSampleFields = kSharedSampleFields | abi::kSampleRegsUser;

// abi::RecordType's values, whose header needs the C++ runtime, and some of our own.
enum class RecordKind : std::uint32_t {
  kComm = 3,
  kExit = 4,
  kFork = 7,
  kSample = 9,
  kMmap2 = 10,
  kBurstEnd = 0x1000,   // u32 BurstEnding, u16 kBurst flags, u16 unnamed accesses, trailer
  kUnsampled = 0x1001,  // u32 pid, u32 UnsampledReason, text, trailer; misc is an UnsampledPart
  kStalls = 0x1002,     // each StallRecord, trailer
  kLines = 0x1003,      // each abi::LineUse, trailer
  kStack = 0x1010,      // u64 start, u64 size, trailer
};

// How much of a process goes without the agent's ticks.
enum class UnsampledPart : std::uint16_t {
  kWholeProgram,
  kRestOfProgram,
  kSomeThreads,
  kUnderInnerPid,  // all of it, but the pid is that of its own namespace
};

inline constexpr std::uint32_t kBurstTimed = 1;
inline constexpr std::uint32_t kBurstCold = 2;
inline constexpr std::uint32_t kBurstLackedDecoder = 4;

// Who writes, and when by CLOCK_MONOTONIC_RAW. `cpu` may be stale.
struct Stamp {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint64_t time = 0;
  std::uint32_t cpu = 0;
};

inline constexpr std::size_t kMaxCallers = unwind::kMaxCallers + 1;  // with the mark of a cut

struct AccessSample {
  std::uint64_t ip;
  std::uint64_t address;
  std::uint64_t latency;   // in cycles; zero if it was not timed, and else at least one
  std::uint64_t data_src;  // data_source_word() of runahead/levels.h
  // As unwind/walk.h lists them. Wanted only with Settings::call_chains.
  std::span<const std::uint64_t> callers;
};

// The part of a perfdata::StallEvidence that differs within a burst.
struct StallRecord {
  std::uint64_t ip;
  std::uint64_t address;
  std::uint64_t data_src;
  std::uint64_t waiting_ip;
  std::array<std::uint64_t, 2> landings;
  std::uint32_t line_cycles;
  std::uint32_t walk_cycles;
  std::uint32_t executions;
  std::int32_t stride;
  std::uint16_t interval;
  std::uint8_t is_dependent;
  std::uint8_t is_restarted;
  abi::ScanDetail scan;
};

// In the order of abi::kUserRegistersX86: ax bx cx dx si di bp sp ip flags, then r8 to r15.
using TickRegisters = std::array<std::uint64_t, 18>;
inline constexpr std::size_t kTickIpRegister = 8;
// Stands for code whose mapping could not be looked up in time, and that might get a wrong name.
inline constexpr std::uint64_t kUnnamedIp = 0;

// A tick, and the accesses that were found by running ahead from it.
struct BurstRecord {
  const TickRegisters* registers = nullptr;  // as they were interrupted
  std::uint64_t cpu_time_ns = 0;             // that the tick stands for
  std::span<const std::uint64_t> callers;
  std::span<const AccessSample> accesses;
  std::span<const StallRecord> stalls;
  std::span<const abi::LineUse> lines;
  std::optional<BurstEnding> ending = BurstEnding::kComplete;  // none if no burst was due
  bool timed = false;                  // it got past its warm-up, so that loads could be timed
  bool cold = false;                   // they were timed just after another task had had the caches
  bool lacked_decoder = false;         // the process could not load Zydis
  std::uint16_t unnamed_accesses = 0;  // left out, as their mappings could not be looked up
};

// As a line of /proc/PID/maps has it. Anonymous memory has the path "//anon".
struct MappingRecord {
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  std::uint64_t file_offset = 0;
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  std::uint64_t inode = 0;
  std::uint32_t prot = 0;   // PROT_READ and so on
  std::uint32_t flags = 0;  // MAP_SHARED or MAP_PRIVATE
  std::span<const char> path;
};

namespace encoding {

inline constexpr std::size_t kWord = sizeof(std::uint64_t);
inline constexpr std::size_t kTrailerWords = 4;
inline constexpr std::size_t kMaxTextBytes = 4095;
inline constexpr std::uint16_t kMiscUser = 2;
inline constexpr std::uint16_t kMiscMmapDataOrCommExec = 1U << 13;
inline constexpr std::uint16_t kMiscExactIp = 1U << 14;
inline constexpr std::uint64_t kContextUser = -std::uint64_t{512};
inline constexpr std::uint64_t kRegsAbi64 = 2;

struct Pair {
  std::uint32_t first;
  std::uint32_t second;
};

inline void put_header(RingWriter& ring, RecordKind type, unsigned misc, std::size_t words) {
  struct {
    RecordKind type;
    std::uint16_t misc;
    std::uint16_t size;
  } const header{type, static_cast<std::uint16_t>(misc), static_cast<std::uint16_t>(words * kWord)};
  ring.put(header);
}

inline void put_trailer(RingWriter& ring, const Stamp& stamp) {
  ring.put(Pair{stamp.pid, stamp.tid});
  ring.put_word(stamp.time);
  ring.put(Pair{stamp.cpu, 0});
  ring.put_word(kAccessEventId);
}

inline std::size_t chain_words(std::span<const std::uint64_t> callers) {
  return callers.empty() ? 1 : 3 + std::min(callers.size(), kMaxCallers);
}

inline void put_chain(RingWriter& ring, std::uint64_t ip, std::span<const std::uint64_t> callers) {
  const std::size_t entries = chain_words(callers) - 1;
  ring.put_word(entries);
  for (std::size_t index = 0; index < entries; ++index) {
    ring.put_word(index == 0 ? kContextUser : index == 1 ? ip : callers[index - 2]);
  }
}

inline std::size_t access_words(const AccessSample& access) {
  return 10 + chain_words(access.callers);
}

inline void put_access(RingWriter& ring, const Stamp& stamp, const AccessSample& access) {
  put_header(ring, RecordKind::kSample, kMiscUser | kMiscExactIp, access_words(access));
  ring.put_word(kAccessEventId);
  ring.put_word(access.ip);
  ring.put(Pair{stamp.pid, stamp.tid});
  ring.put_word(stamp.time);
  ring.put_word(access.address);
  ring.put(Pair{stamp.cpu, 0});
  ring.put_word(1);
  put_chain(ring, access.ip, access.callers);
  ring.put_word(access.latency);
  ring.put_word(access.data_src);
}

// An empty list has no record.
template <typename Item>
std::size_t list_words(std::span<const Item> items) {
  return items.empty() ? 0 : 1 + items.size_bytes() / kWord + kTrailerWords;
}

template <typename Item>
void put_list(RingWriter& ring, const Stamp& stamp, RecordKind kind, std::span<const Item> items) {
  if (!items.empty()) {
    put_header(ring, kind, 0, list_words(items));
    for (const Item& item : items) {
      ring.put(item);
    }
    put_trailer(ring, stamp);
  }
}

inline std::size_t tick_words(const BurstRecord& burst) {
  return 8 + chain_words(burst.callers) + std::tuple_size_v<TickRegisters>;
}

inline void put_tick(RingWriter& ring, const Stamp& stamp, const BurstRecord& burst) {
  const std::uint64_t ip = (*burst.registers)[kTickIpRegister];
  put_header(ring, RecordKind::kSample, kMiscUser, tick_words(burst));
  ring.put_word(kTickEventId);
  ring.put_word(ip);
  ring.put(Pair{stamp.pid, stamp.tid});
  ring.put_word(stamp.time);
  ring.put(Pair{stamp.cpu, 0});
  ring.put_word(burst.cpu_time_ns);
  put_chain(ring, ip, burst.callers);
  ring.put_word(kRegsAbi64);
  ring.put(*burst.registers);
}

// A record of fixed fields, then text if `has_text`, then the trailer.
template <typename Fields>
bool send(const Channel& channel, const Stamp& stamp, RecordKind type, unsigned misc,
          const Fields& fields, bool has_text, std::span<const char> text = {}) {
  const std::size_t length = std::min(text.size(), kMaxTextBytes);
  const std::size_t text_words = has_text ? length / kWord + 1 : 0;
  const std::size_t words = 1 + sizeof fields / kWord + text_words + kTrailerWords;
  RingWriter ring = channel.claim(Pool::kRecords, {stamp.pid, stamp.tid}, words * kWord, stamp.cpu);
  if (!ring) {
    channel.count_lost(Loss::kTaskRecords, 1);
    return false;
  }
  put_header(ring, type, misc, words);
  ring.put(fields);
  for (std::size_t start = 0; start < text_words * kWord; start += kWord) {
    std::array<char, kWord> letters{};
    for (std::size_t index = 0; index < kWord; ++index) {
      letters[index] = start + index < length ? text[start + index] : '\0';
    }
    ring.put(letters);
  }
  put_trailer(ring, stamp);
  ring.commit();
  ring.release();
  return true;
}

inline bool send_task(const Channel& channel, const Stamp& stamp, RecordKind type, Owner task,
                      Owner parent) {
  struct {
    Pair pids;
    Pair tids;
    std::uint64_t time;
  } const fields{{task.pid, parent.pid}, {task.tid, parent.tid}, stamp.time};
  return send(channel, stamp, type, 0, fields, false);
}

}  // namespace encoding

// All of it arrives, or none. Send the mappings that it needs first, stamped no later.
inline bool send_burst(const Channel& channel, const Stamp& stamp, const BurstRecord& burst) {
  using namespace encoding;
  constexpr std::size_t kEndWords = 2 + kTrailerWords;
  std::size_t words =
      tick_words(burst) + list_words(burst.stalls) + list_words(burst.lines) + kEndWords;
  for (const AccessSample& access : burst.accesses) {
    words += access_words(access);
  }
  RingWriter ring = channel.claim(Pool::kRecords, {stamp.pid, stamp.tid}, words * kWord, stamp.cpu);
  if (!ring) {
    channel.count_lost(Loss::kSamples, burst.accesses.size() + 1);
    return false;
  }
  put_tick(ring, stamp, burst);
  for (const AccessSample& access : burst.accesses) {
    put_access(ring, stamp, access);
  }
  put_list(ring, stamp, RecordKind::kStalls, burst.stalls);
  put_list(ring, stamp, RecordKind::kLines, burst.lines);
  if (burst.ending) {
    put_header(ring, RecordKind::kBurstEnd, 0, kEndWords);
    const std::uint32_t flags = (burst.timed ? kBurstTimed : 0) | (burst.cold ? kBurstCold : 0) |
                                (burst.lacked_decoder ? kBurstLackedDecoder : 0);
    ring.put(Pair{static_cast<std::uint32_t>(*burst.ending),
                  flags | std::uint32_t{burst.unnamed_accesses} << 16});
    put_trailer(ring, stamp);
  }
  ring.commit();
  ring.release();
  return true;
}

// Records are sorted by time, and those of equal time in different rings come in any order. So
// stamp an exec or a fork, then its mappings, then its samples, with times that rise.
inline bool send_mapping(const Channel& channel, const Stamp& stamp, const MappingRecord& mapping) {
  using namespace encoding;
  constexpr std::uint32_t kProtExecute = 4;
  struct {
    Pair task;
    std::uint64_t start, length, file_offset;
    Pair device;
    std::uint64_t inode, inode_generation;
    Pair protection;
  } const fields{{stamp.pid, stamp.tid},
                 mapping.start,
                 mapping.length,
                 mapping.file_offset,
                 {mapping.major, mapping.minor},
                 mapping.inode,
                 0,
                 {mapping.prot, mapping.flags}};
  const unsigned data = (mapping.prot & kProtExecute) != 0 ? 0 : kMiscMmapDataOrCommExec;
  return send(channel, stamp, RecordKind::kMmap2, kMiscUser | data, fields, true, mapping.path);
}

// Names the thread of `stamp`. With `exec`, its process starts again with no mappings.
inline bool send_comm(const Channel& channel, const Stamp& stamp, std::span<const char> name,
                      bool exec) {
  using namespace encoding;
  return send(channel, stamp, RecordKind::kComm, exec ? kMiscMmapDataOrCommExec : 0,
              Pair{stamp.pid, stamp.tid}, true, name);
}

// A new thread or process sends this itself, first. It takes its parent's name and mappings.
inline bool send_fork(const Channel& channel, const Stamp& stamp, Owner parent) {
  return encoding::send_task(channel, stamp, RecordKind::kFork, {stamp.pid, stamp.tid}, parent);
}

inline bool send_exit(const Channel& channel, const Stamp& stamp, Owner parent) {
  return encoding::send_task(channel, stamp, RecordKind::kExit, {stamp.pid, stamp.tid}, parent);
}

// Where the stack of the thread of `stamp` is.
inline bool send_stack(const Channel& channel, const Stamp& stamp, std::uint64_t start,
                       std::uint64_t size) {
  return encoding::send(channel, stamp, RecordKind::kStack, 0, std::array{start, size}, false);
}

// Process `pid` runs `program` without the agent, or without its ticks. An empty `program` takes
// back the last such record for that pid, for an exec that failed. This one wakes the recorder.
inline bool send_unsampled(const Channel& channel, const Stamp& stamp, std::uint32_t pid,
                           UnsampledReason reason, std::span<const char> program,
                           UnsampledPart part = UnsampledPart::kWholeProgram) {
  const bool is_sent =
      encoding::send(channel, stamp, RecordKind::kUnsampled, static_cast<unsigned>(part),
                     encoding::Pair{pid, static_cast<std::uint32_t>(reason)}, true, program);
  signal_counter(channel.header().notices);
  return is_sent;
}

}  // namespace memprof::channel
