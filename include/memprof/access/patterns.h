#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/perfdata/line_notes.h"

namespace memprof::access {

// How an instruction comes to the lines that it has to fetch.
enum class Pattern : std::uint8_t {
  kUnknown,
  kSequential,  // one line after another
  kStrided,     // by equal steps that skip lines
  kRandom,      // anywhere, but each address could be known before the last line has come
  kChase,       // each address comes from a line that had to be fetched first
};

// Empty for kUnknown.
std::string_view pattern_name(Pattern pattern);

inline constexpr std::uint64_t kFetchedLineBytes = 64;

// A line that an instruction was the first to touch, and the burst that saw it.
struct Fetch {
  const perfdata::BurstLines* burst;
  const abi::LineUse* use;
};

// What some fetches of one instruction have in common.
struct FetchSummary {
  Pattern pattern = Pattern::kUnknown;
  std::uint64_t stride = 0;  // the usual step of a scan, in bytes, whichever way it goes
  double used_bytes = 0;     // of each line, on average; zero if no whole visit was seen
  double dependent = 0;      // the share whose address came from an earlier fetch
  double self_fed = 0;       // the share whose address came by way of its own earlier fetch
  // Each of these is the rule among the fetches.
  bool is_binary_search = false;
  bool is_hashed = false;
  bool is_steered = false;  // among those that feed themselves
  bool is_prefetched = false;

  bool feeds_itself() const { return self_fed > 0.5; }
};

FetchSummary summarize(std::span<const Fetch> fetches);

// The lines that a recording's bursts saw fetched. It keeps a bounded, even sample of the bursts,
// which is the same however the input is ordered. Once it is finished, threads may share it.
class AccessPatterns {
 public:
  void add(perfdata::BurstLines burst);
  void finish();

  bool empty() const { return bursts_.empty(); }
  std::span<const perfdata::BurstLines> bursts() const { return bursts_; }
  // Those of the access's instruction, in time order.
  std::span<const Fetch> fetches_of(const Access& access) const;
  // Of those nearest to it in time, since one instruction may serve many loops.
  FetchSummary around(const Access& access) const;

 private:
  void keep_sample();
  void unlink_from_scans();

  std::vector<perfdata::BurstLines> bursts_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<Fetch>> by_instruction_;
};

}  // namespace memprof::access
