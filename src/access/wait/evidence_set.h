#pragma once

#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "memprof/access/access.h"
#include "wait/execution.h"
#include "wait/unseen_accesses.h"

namespace memprof::access {

// An instruction of one process.
struct CodeKey {
  std::uint32_t pid = 0;
  std::uint64_t ip = 0;

  auto operator<=>(const CodeKey&) const = default;
};

struct CodeKeyHash {
  std::size_t operator()(const CodeKey& key) const;
};

// All that is known of one instruction.
struct InstructionEvidence {
  std::vector<Execution> own;
  std::vector<Execution> queued_behind;  // slow stores of other instructions, that it waits for
  std::vector<std::uint64_t> landings;
  std::vector<std::uint32_t> ticks_by_offset;  // in the cache line; empty if no tick has one
};

// Gathers, by instruction, what can explain ticks. It keeps a bounded, even sample of each
// instruction's executions, which is the same however the input is ordered or shared out.
class EvidenceSet {
 public:
  using Instructions = std::unordered_map<CodeKey, InstructionEvidence, CodeKeyHash>;

  // `machine` is as it had been calibrated by then.
  void add(const perfdata::StallEvidence& evidence, const perfdata::LevelTimes& machine);
  void add_sample(const Access& sample, const EventTraits& event);
  // `is_probed`: it is from a recording by the probe.
  void add_tick(const Access& tick, bool is_probed);
  // `other` has only samples and ticks.
  void merge(EvidenceSet other);

  // Whether any execution has a level.
  bool has_levels() const { return has_levels_; }
  // Whether the executions say where their ticks arrive.
  bool has_landings() const { return has_landings_; }
  // Whether the timer took enough of the probe's ticks to change the answer.
  bool has_much_from_timer() const;
  Instructions take();
  RunningThreads take_running_threads() { return std::move(running_); }
  UnseenAccesses::Bursts take_bursts() { return std::move(bursts_); }

 private:
  static constexpr std::size_t kMostSamples = 512;
  static constexpr std::size_t kMostNoted = 2048;  // since these are kept by whole bursts

  Instructions instructions_;
  RunningThreads running_;
  UnseenAccesses::Bursts bursts_;
  std::size_t most_executions_ = kMostSamples;
  std::uint64_t ticked_ns_ = 0;
  std::uint64_t from_timer_ns_ = 0;
  bool has_levels_ = false;
  bool has_landings_ = false;
};

// The machine on which the probe timed the loads. Zero is not known.
struct TimedMachine {
  std::uint64_t locked_hit_cycles = 0;
  unsigned cpus = 0;
};

}  // namespace memprof::access
