#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "wait/execution.h"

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

  void add(const perfdata::StallEvidence& evidence);
  void add_sample(const Access& sample, LevelSource levels);
  void add_tick(const Access& tick);
  // `other` has only samples and ticks.
  void merge(EvidenceSet other);

  // Whether any execution has a level.
  bool has_levels() const { return has_levels_; }
  // Whether the executions say where their ticks arrive.
  bool has_landings() const { return has_landings_; }
  Instructions take();

 private:
  static constexpr std::size_t kMostSamples = 512;
  static constexpr std::size_t kMostNoted = 2048;  // since these are kept by whole bursts

  Instructions instructions_;
  std::size_t most_executions_ = kMostSamples;
  bool has_levels_ = false;
  bool has_landings_ = false;
};

}  // namespace memprof::access
