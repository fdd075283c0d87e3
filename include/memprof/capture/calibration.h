#pragma once

#include <optional>

#include "memprof/channel/settings.h"
#include "memprof/perfdata/probe_notes.h"

namespace memprof::capture {

struct Calibration {
  decltype(channel::Settings::calibration) for_agents{};
  perfdata::LevelTimes times;
};

// Times loads from each level of this machine. Nothing where the levels cannot be told apart, or
// where memprof was built with no probe.
std::optional<Calibration> calibrate();

}  // namespace memprof::capture
