#include "runahead/runahead.h"

#include <algorithm>

#include "runahead/machine.h"
#include "runahead/sampler.h"

namespace memprof::runahead {

struct Workspace {
  Machine machine;
  Sampler sampler;
  std::uint32_t preempted_in_a_row;
  std::uint64_t overspent_ticks;
};
static_assert(sizeof(Workspace) <= kWorkspaceBytes && alignof(Workspace) <= 64);

namespace {

// The processor may already have run this far, and fetched those lines, when it was interrupted.
constexpr std::uint32_t kWarmUpInstructions = 600;
constexpr std::uint32_t kSmallWindowWarmUpInstructions = 300;
// Interrupts favour the instruction after a slow one. This keeps the timed part from doing so too.
constexpr std::uint32_t kWarmUpSpread = 100;
constexpr std::uint32_t kMostTimedInstructions = 500;
constexpr std::uint32_t kMostBurstsLeftUntimed = 6;

// The limits on instructions are what end an ordinary burst. These are for page faults, slow
// memory and much vector code: a thread whose bursts take too long on average gets brief ones.
constexpr std::uint64_t kMostMicroseconds = 400;
constexpr std::uint64_t kAverageMicroseconds = 200;
constexpr std::uint64_t kMostOverspentMicroseconds = 1000;
constexpr std::uint32_t kBriefInstructions = 60;
constexpr std::uint32_t kStepsBetweenClockReadings = 64;

class BurstRunner {
 public:
  BurstRunner(const Calibration& calibration, Workspace& workspace, std::uint64_t start_ticks)
      : calibration_(calibration), workspace_(workspace), start_ticks_(start_ticks) {}

  // Whether it got as far as timing.
  bool run(bool may_time) {
    if (workspace_.overspent_ticks > ticks(kMostOverspentMicroseconds)) {
      step(kBriefInstructions);
      workspace_.machine.stop(BurstEnd::kOutOfBudget);
      return false;
    }
    const std::uint32_t warm_up =
        calibration_.cpu.has_small_window ? kSmallWindowWarmUpInstructions : kWarmUpInstructions;
    if (!step(warm_up + workspace_.sampler.random(kWarmUpSpread)) || !may_time) {
      return false;
    }
    workspace_.sampler.start_timing();
    step(kMostTimedInstructions);
    return true;
  }

  void settle_account() {
    // Beyond the limit, the thread was most likely not running.
    const std::uint64_t owed =
        workspace_.overspent_ticks + std::min(elapsed_ticks(), ticks(kMostMicroseconds));
    workspace_.overspent_ticks = owed - std::min(owed, ticks(kAverageMicroseconds));
  }

 private:
  std::uint64_t ticks(std::uint64_t microseconds) const {
    return microseconds * calibration_.ticks_per_microsecond;
  }
  std::uint64_t elapsed_ticks() const { return memprof_read_clock().value - start_ticks_; }

  // False if the machine stopped first.
  bool step(std::uint32_t instructions) {
    Machine& machine = workspace_.machine;
    const std::uint32_t last = machine.instructions + instructions;
    for (unsigned steps = 1; machine.instructions < last && !workspace_.sampler.is_full();
         ++steps) {
      if (steps % kStepsBetweenClockReadings == 0 && elapsed_ticks() > ticks(kMostMicroseconds)) {
        machine.stop(BurstEnd::kOutOfBudget);
      }
      if (!machine.step()) {
        return false;
      }
    }
    return true;
  }

  const Calibration& calibration_;
  Workspace& workspace_;
  std::uint64_t start_ticks_;
};

}  // namespace

Burst run_burst(const Environment& environment, Workspace& workspace, const ucontext_t& interrupted,
                bool was_preempted) {
  const Guarded now = memprof_read_clock();
  if (!now.ok) {
    return {.end = BurstEnd::kUnsupported};
  }
  workspace.preempted_in_a_row = was_preempted ? workspace.preempted_in_a_row + 1 : 0;
  const bool is_cold = workspace.preempted_in_a_row > kMostBurstsLeftUntimed;
  Machine& machine = workspace.machine;
  machine.start(environment, interrupted, workspace.sampler.observer());
  workspace.sampler.begin(environment, machine, now.value);
  BurstRunner runner(environment.calibration, workspace, now.value);
  const bool is_timed = runner.run(!was_preempted || is_cold);
  machine.finish();
  const std::span<const Access> accesses = workspace.sampler.finish();
  runner.settle_account();
  return {.accesses = accesses,
          .end = machine.end(),
          .timed = is_timed,
          .is_cold = is_timed && is_cold,
          .instructions = machine.instructions,
          .end_ip = machine.ip,
          .watched_stores = workspace.sampler.watched_stores()};
}

}  // namespace memprof::runahead
