#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/access/event_traits.h"
#include "memprof/perfdata/stall_notes.h"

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

// Executions of an instruction that were observed, and the cycles for which they hold up the core.
struct Execution {
  std::uint64_t rank = 0;  // a hash: where there are too many, the lowest are kept
  std::uint64_t clock = 0;
  std::uint64_t ip = 0;  // of the access, which for a queued store is not the one that waits
  std::uint64_t address = 0;
  std::uint64_t data_src = 0;
  std::uint32_t count = 1;
  float hit_cycles = 0;        // what they would cost in L1, which is no wait
  float line_cycles = 0;       // beyond that, to fetch the line
  float walk_cycles = 0;       // and to fill the TLB
  std::int8_t stride = 0;      // of a scan that visits each line more than once
  Cause cause = Cause::kNone;  // of line_cycles
  bool is_next_of_chase = false;

  float wait_cycles() const { return line_cycles + walk_cycles; }
  float cycles() const { return hit_cycles + wait_cycles(); }
};

inline constexpr std::size_t kLineOffsets = 64;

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
  void merge(EvidenceSet other);

  // Whether any execution has a level.
  bool has_levels() const { return has_levels_; }
  // Whether the executions say where their ticks arrive.
  bool has_landings() const { return has_landings_; }
  Instructions take();

 private:
  Instructions instructions_;
  bool has_levels_ = false;
  bool has_landings_ = false;
};

}  // namespace memprof::access
