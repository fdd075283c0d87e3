#pragma once

#include <cstdint>
#include <span>

#include "wait/execution.h"

// Which of an instruction's executions a tick is judged by: those near it in address, and in time.
namespace memprof::access {

constexpr std::uint64_t line_of(std::uint64_t address) { return address - address % kLineOffsets; }

struct Surroundings {
  std::uint64_t line;
  std::uint64_t radius;
  std::size_t most;  // executions to take

  bool hold(const Execution& execution) const;
};

// `lines` are those of the executions. They ascend, and are not empty. With no address, all are
// near.
Surroundings surroundings_of(std::uint64_t address, std::span<const std::uint64_t> lines);

// The stretch of `executions` nearest to `clock` that has enough in the surroundings. Those of one
// burst share a time, and are taken together.
std::span<const Execution> nearest_in_time(std::span<const Execution> executions,
                                           std::uint64_t clock, const Surroundings& around);

}  // namespace memprof::access
