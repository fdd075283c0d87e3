#include "memprof/capture/calibration.h"

#include <cstring>

#ifdef MEMPROF_HAS_PROBE
#include "runahead/calibration.h"
#endif

namespace memprof::capture {

std::optional<Calibration> calibrate() {
#ifdef MEMPROF_HAS_PROBE
  if (const std::optional<runahead::Calibration> measured = runahead::calibrate()) {
    const runahead::Thresholds& limits = measured->thresholds;
    Calibration calibration{.times = {.l2_limit = limits.l2,
                                      .l2_or_l3_limit = limits.l2_or_l3,
                                      .l3_limit = limits.l3,
                                      .l3_or_ram_limit = limits.l3_or_ram,
                                      .ram_limit = limits.ram,
                                      .l2_median = measured->l2_ticks,
                                      .l3_median = measured->l3_ticks,
                                      .ram_median = measured->ram_ticks,
                                      .ticks_per_microsecond = measured->ticks_per_microsecond}};
    static_assert(sizeof *measured <= sizeof calibration.for_agents);
    std::memcpy(calibration.for_agents.data(), &*measured, sizeof *measured);
    return calibration;
  }
#endif
  return std::nullopt;
}

}  // namespace memprof::capture
