#pragma once

#include <cstdint>
#include <vector>

#include "activity.h"
#include "memprof/base/memo.h"
#include "memprof/views/c2c/contention.h"

namespace memprof::c2c {

// Lines are dealt into bins, so that a few bins at a time can be held and each sorted by itself.
inline constexpr int kBinBits = 12;
inline constexpr std::size_t kBinCount = std::size_t{1} << kBinBits;

inline std::size_t bin_of(LineId line) { return mix(line ^ (line >> 32)) >> (64 - kBinBits); }

// What a recording has that a judgement needs.
enum class Lack : std::uint8_t { kNothing, kStores, kTimes };

struct Census {
  Contention totals;  // all but the lines
  Lack lack = Lack::kNothing;
  std::vector<std::uint64_t> bin_sizes;  // in touches
  Activity activity;
};

void take_census(query::Query& query, const Options& options, std::function<void(Census)> then);

}  // namespace memprof::c2c
