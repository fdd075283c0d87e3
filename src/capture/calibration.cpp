#include "memprof/capture/calibration.h"

#include <bit>
#include <cstring>

#ifdef MEMPROF_HAS_PROBE
#include "runahead/calibration.h"
#endif

namespace memprof::capture {

#ifdef MEMPROF_HAS_PROBE
namespace {

bool take_result(Calibration& calibration) {
  const std::optional<runahead::Calibration> measured = calibration.calibrator->result();
  if (!measured) {
    return false;
  }
  const runahead::LevelTicks& levels = measured->levels;
  calibration.times = {.l2_limit = levels.thresholds.l2,
                       .l2_or_l3_limit = levels.thresholds.l2_or_l3,
                       .l3_limit = levels.thresholds.l3,
                       .l3_or_ram_limit = levels.thresholds.l3_or_ram,
                       .ram_limit = levels.thresholds.ram,
                       .l2_median = levels.l2_ticks,
                       .l3_median = levels.l3_ticks,
                       .ram_median = levels.ram_ticks,
                       .ticks_per_microsecond = measured->ticks_per_microsecond};
  calibration.level_words = std::bit_cast<channel::LevelWords>(levels);
  static_assert(sizeof *measured <= sizeof calibration.for_agents);
  std::memcpy(calibration.for_agents.data(), &*measured, sizeof *measured);
  return true;
}

}  // namespace

std::optional<Calibration> calibrate() {
  Calibration calibration{.calibrator = std::make_shared<runahead::Calibrator>()};
  return take_result(calibration) ? std::optional(calibration) : std::nullopt;
}

bool refine(Calibration& calibration) {
  if (!calibration.calibrator) {
    return false;
  }
  calibration.calibrator->add_trial();
  return take_result(calibration);
}
#else
std::optional<Calibration> calibrate() { return std::nullopt; }

bool refine(Calibration& /*calibration*/) { return false; }
#endif

}  // namespace memprof::capture
