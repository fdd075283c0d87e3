#pragma once

#include <cstdint>
#include <span>

#include "memprof/base/memo.h"
#include "wait/execution.h"

namespace memprof::access {

// Numbers that are random, and the same for a tick each time.
class Draws {
 public:
  explicit Draws(const Access& tick) : state_(tick.clock ^ std::uint64_t{tick.tid} << 40) {}

  // From zero up to `limit`.
  float below(float limit) {
    for (int round = 0; round < 2; ++round) {
      state_ = mix(state_ + 1);
      state_ ^= state_ >> 31;
    }
    constexpr unsigned kBits = 24;
    return limit * static_cast<float>(state_ >> (64 - kBits)) / (1U << kBits);
  }

  // One of them by its weight, or null with the weight of `none`, or if there is no weight at all.
  template <typename WeightOf>
  const Execution* among(std::span<const Execution> executions, WeightOf weight_of,
                         float none = 0) {
    float total = none;
    for (const Execution& execution : executions) {
      total += weight_of(execution);
    }
    const float drawn = below(total);
    float sum = 0;
    for (const Execution& execution : executions) {
      sum += weight_of(execution);
      if (drawn < sum) {
        return &execution;
      }
    }
    return nullptr;
  }

 private:
  std::uint64_t state_;
};

}  // namespace memprof::access
