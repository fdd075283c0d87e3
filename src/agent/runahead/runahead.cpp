#include "runahead/runahead.h"

namespace memprof::runahead {

Burst run_burst(const Environment&, Workspace&, const ucontext_t&) {
  return {.end = BurstEnd::kUnsupported};
}

bool resume_after_fault(ucontext_t&) { return false; }

std::optional<Calibration> calibrate() { return Calibration{}; }

}  // namespace memprof::runahead
