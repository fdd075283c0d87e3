#pragma once

#include <memory>
#include <optional>

#include "memprof/perfdata/probe_notes.h"
#include "memprof/runahead/calibration.h"

namespace memprof::capture {

struct ProbeCalibration {
  runahead::Calibration for_agents;
  perfdata::LevelTimes times;
  std::shared_ptr<runahead::Calibrator> calibrator;
};

// Times loads from each level of this machine. Nothing where the levels cannot be told apart, or
// where memprof was built with no probe.
std::optional<ProbeCalibration> calibrate();
// Times some more, for about a millisecond. False if it cannot.
bool refine(ProbeCalibration& calibration);

}  // namespace memprof::capture
