#include "agents/calibration.h"

namespace memprof::capture {

#ifdef MEMPROF_HAS_PROBE
namespace {

bool take_result(ProbeCalibration& calibration) {
  const std::optional<runahead::Calibration> measured = calibration.calibrator->result();
  if (!measured) {
    return false;
  }
  const runahead::LevelCycles& levels = measured->levels;
  const runahead::ScanTimes scans = calibration.calibrator->scan_times();
  calibration.times = {.l2_limit = levels.thresholds.l2,
                       .l2_or_l3_limit = levels.thresholds.l2_or_l3,
                       .l3_limit = levels.thresholds.l3,
                       .l3_or_ram_limit = levels.thresholds.l3_or_ram,
                       .ram_limit = levels.thresholds.ram,
                       .l2_median = levels.l2_cycles,
                       .l3_median = levels.l3_cycles,
                       .ram_median = levels.ram_cycles,
                       .ticks_per_microsecond = measured->cycles_per_microsecond,
                       .locked_hit = measured->locked_hit_cycles,
                       .dense_scan = scans.dense,
                       .skipping_scan = scans.skipping};
  calibration.for_agents = *measured;
  return true;
}

}  // namespace

std::optional<ProbeCalibration> calibrate() {
  ProbeCalibration calibration{.calibrator = std::make_shared<runahead::Calibrator>()};
  return take_result(calibration) ? std::optional(calibration) : std::nullopt;
}

bool refine(ProbeCalibration& calibration) {
  if (!calibration.calibrator) {
    return false;
  }
  calibration.calibrator->add_trial();
  return take_result(calibration);
}
#else
std::optional<ProbeCalibration> calibrate() { return std::nullopt; }

bool refine(ProbeCalibration& /*calibration*/) { return false; }
#endif

}  // namespace memprof::capture
