#include "memprof/runahead/runahead.h"

#include <algorithm>

#include "runahead/interpreter/interpreter.h"
#include "runahead/measuring/sampler.h"

namespace memprof::runahead {

struct Workspace {
  Interpreter machine;
  Sampler sampler;
  std::uint32_t disturbed_in_a_row;
  std::uint64_t overspent_ticks;
};
static_assert(sizeof(Workspace) <= kWorkspaceBytes && alignof(Workspace) <= 64);

namespace {

// The processor may already have run this far, and fetched those lines, when it was interrupted.
constexpr std::uint32_t kWarmUpInstructions = 600;
constexpr std::uint32_t kSmallWindowWarmUpInstructions = 300;
// Interrupts favour the instruction after a slow one. This keeps the timed part from doing so too.
constexpr std::uint32_t kWarmUpSpread = 100;
constexpr std::uint32_t kMostPickedInstructions = 500;
// After its picks, a burst goes on to look for the rare access that stalls.
constexpr std::uint32_t kMostSearchedInstructions = 8000;
constexpr std::uint64_t kSearchMicroseconds = 250;
constexpr std::uint32_t kMostBurstsLeftUntimed = 6;

// The limits on instructions are what end an ordinary burst. These are for page faults, slow
// memory and much vector code: a thread whose bursts take too long on average gets brief ones.
constexpr std::uint64_t kMostMicroseconds = 500;
constexpr std::uint64_t kAverageMicroseconds = 300;
constexpr std::uint64_t kMostOverspentMicroseconds = 1000;
constexpr std::uint32_t kBriefInstructions = 60;
constexpr std::uint32_t kStepsBetweenClockReadings = 64;

class BurstRunner {
 public:
  BurstRunner(const Environment& environment, Workspace& workspace, std::uint64_t start_ticks)
      : calibration_(environment.calibration),
        must_end_(environment.must_end),
        workspace_(workspace),
        start_ticks_(start_ticks) {}

  Burst run() {
    Interpreter& machine = workspace_.machine;
    Sampler& sampler = workspace_.sampler;
    Disturbance disturbance = Disturbance::kTotal;
    bool is_searched = false;
    if (workspace_.overspent_ticks > ticks(kMostOverspentMicroseconds)) {
      step(kBriefInstructions);
      machine.stop(BurstEnd::kOutOfBudget);
    } else {
      const bool is_warm = step(warm_up_instructions());
      disturbance = tolerated(sampler.disturbance());
      if (is_warm && disturbance != Disturbance::kTotal) {
        sampler.start_timing();
        is_searched = step(kMostPickedInstructions);
      }
    }
    if (is_searched) {
      search();
    }
    machine.finish();
    Burst burst;
    sampler.finish(disturbance, burst);
    // However the search ends, the burst has what it came for.
    burst.end = is_searched ? BurstEnd::kComplete : machine.end();
    burst.is_cold = burst.timed && disturbance != Disturbance::kNone;
    burst.instructions = machine.instructions;
    burst.end_ip = machine.ip;
    burst.watched_stores = sampler.watched_stores();
    return burst;
  }

  void settle_account() {
    // Beyond the limit, the thread was most likely not running.
    const std::uint64_t owed =
        workspace_.overspent_ticks + std::min(elapsed_ticks(), ticks(kMostMicroseconds));
    workspace_.overspent_ticks = owed - std::min(owed, ticks(kAverageMicroseconds));
  }

 private:
  std::uint64_t ticks(std::uint64_t microseconds) const {
    return microseconds * calibration_.cycles_per_microsecond;
  }
  std::uint64_t elapsed_ticks() const { return memprof_read_clock().value - start_ticks_; }
  bool is_past(std::uint64_t microseconds) const {
    return elapsed_ticks() > ticks(microseconds) || (must_end_ != nullptr && *must_end_);
  }

  std::uint32_t warm_up_instructions() {
    return (calibration_.cpu.has_small_window ? kSmallWindowWarmUpInstructions
                                              : kWarmUpInstructions) +
           workspace_.sampler.random(kWarmUpSpread);
  }

  // A disturbed burst counts for nothing, unless the thread has hardly any others.
  Disturbance tolerated(Disturbance found) {
    std::uint32_t& in_a_row = workspace_.disturbed_in_a_row;
    in_a_row = found == Disturbance::kNone ? 0 : in_a_row + 1;
    return in_a_row == 0 || in_a_row > kMostBurstsLeftUntimed ? found : Disturbance::kTotal;
  }

  void search() {
    Interpreter& machine = workspace_.machine;
    Sampler& sampler = workspace_.sampler;
    sampler.stop_picking();
    const std::uint32_t last = machine.instructions + kMostSearchedInstructions;
    for (unsigned steps = 0; machine.instructions < last && !sampler.has_all_stalls(); ++steps) {
      if ((steps % kStepsBetweenClockReadings == 0 && is_past(kSearchMicroseconds)) ||
          !machine.step()) {
        return;
      }
      sampler.note_step();
    }
  }

  // False if the machine stopped first.
  bool step(std::uint32_t instructions) {
    Interpreter& machine = workspace_.machine;
    const std::uint32_t last = machine.instructions + instructions;
    for (unsigned steps = 1; machine.instructions < last && !workspace_.sampler.has_all_picks();
         ++steps) {
      if (steps % kStepsBetweenClockReadings == 0 && is_past(kMostMicroseconds)) {
        machine.stop(BurstEnd::kOutOfBudget);
      }
      if (!machine.step()) {
        return false;
      }
      workspace_.sampler.note_step();
    }
    return true;
  }

  const Calibration& calibration_;
  const std::atomic<bool>* must_end_;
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
  workspace.machine.start(environment, interrupted, workspace.sampler.observer());
  workspace.sampler.begin(environment, workspace.machine, now.value, was_preempted);
  BurstRunner runner(environment, workspace, now.value);
  const Burst burst = runner.run();
  runner.settle_account();
  return burst;
}

bool has_stored_to(const Workspace& workspace, std::uint64_t address) {
  return workspace.machine.has_stored_to(address);
}

}  // namespace memprof::runahead
