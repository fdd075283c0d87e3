#include "runahead/runahead.h"

#include "runahead/machine.h"
#include "runahead/sampler.h"

namespace memprof::runahead {

struct Workspace {
  Machine machine;
  Sampler sampler;
  std::uint32_t preempted_in_a_row;
};
static_assert(sizeof(Workspace) <= kWorkspaceBytes && alignof(Workspace) <= 64);

namespace {

// The processor may already have run this far, and fetched those lines, when it was interrupted.
constexpr std::uint32_t kWarmUpInstructions = 600;
constexpr std::uint32_t kSmallWindowWarmUpInstructions = 350;
// Interrupts favour the instruction after a slow one. This keeps the timed part from doing so too.
constexpr std::uint32_t kWarmUpSpread = 200;
constexpr std::uint32_t kMostTimedInstructions = 700;
constexpr std::uint32_t kMostBurstsLeftUntimed = 6;
// For page faults and slow memory. The limits on instructions are what end an ordinary burst.
constexpr std::uint64_t kMostMicroseconds = 300;
constexpr std::uint32_t kStepsBetweenClockReadings = 64;

class Pacer {
 public:
  Pacer(Workspace& workspace, std::uint64_t deadline_ticks)
      : machine_(workspace.machine), sampler_(workspace.sampler), deadline_ticks_(deadline_ticks) {}

  // False if the machine stopped first.
  bool run(std::uint32_t instructions) {
    const std::uint32_t last = machine_.instructions + instructions;
    for (std::uint32_t steps = 1; machine_.instructions < last && !sampler_.is_full(); ++steps) {
      if (steps % kStepsBetweenClockReadings == 0 && memprof_read_clock().value > deadline_ticks_) {
        machine_.stop(BurstEnd::kOutOfBudget);
      }
      if (!machine_.step()) {
        return false;
      }
    }
    return true;
  }

 private:
  Machine& machine_;
  Sampler& sampler_;
  std::uint64_t deadline_ticks_;
};

}  // namespace

Burst run_burst(const Environment& environment, Workspace& workspace, const ucontext_t& interrupted,
                bool was_preempted) {
  Machine& machine = workspace.machine;
  Sampler& sampler = workspace.sampler;
  const Guarded now = memprof_read_clock();
  if (!now.ok) {
    return {.end = BurstEnd::kUnsupported};
  }
  machine.start(environment, interrupted, sampler.observer());
  sampler.begin(environment, machine, now.value);
  Pacer pacer(workspace,
              now.value + kMostMicroseconds * environment.calibration.ticks_per_microsecond);
  workspace.preempted_in_a_row = was_preempted ? workspace.preempted_in_a_row + 1 : 0;
  const bool is_cold = workspace.preempted_in_a_row > kMostBurstsLeftUntimed;
  const std::uint32_t warm_up = environment.calibration.cpu.has_small_window
                                    ? kSmallWindowWarmUpInstructions
                                    : kWarmUpInstructions;
  const bool is_timed =
      pacer.run(warm_up + sampler.random(kWarmUpSpread)) && (!was_preempted || is_cold);
  if (is_timed) {
    sampler.start_timing();
    pacer.run(kMostTimedInstructions);
  }
  machine.finish();
  return {.accesses = sampler.finish(),
          .end = machine.end(),
          .timed = is_timed,
          .is_cold = is_timed && is_cold,
          .instructions = machine.instructions,
          .end_ip = machine.ip};
}

}  // namespace memprof::runahead
