#pragma once

#include <span>

#include "costs.h"

namespace memprof::diff {

// What one of these runs of a command spent on average. Each sum keeps the runs' own, in order.
RecordingCosts mean_of(std::span<const RecordingCosts* const> runs);

}  // namespace memprof::diff
