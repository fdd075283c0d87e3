#include "memprof/runahead/runahead.h"

#include <algorithm>

#include "runahead/interpreter/interpreter.h"
#include "runahead/measuring/sampler.h"

// A burst has three phases, all in the interpreter, whose stores go to a private buffer:
//
//   warm-up   Steps past what the processor may have fetched before the tick. It times a few lines
//             that should be cached, to learn whether another task has emptied the caches.
//   picking   Takes one access in two as a sample, and times each picked load (Sampler).
//   search    Goes on to time the lines that may miss, to explain the ticks (StallFinder).
//
// Times become levels only at the end, when the whole burst shows which were scans, which lines the
// tick itself evicted, and whether the clock was steady (TimedAccesses).
namespace memprof::runahead {

struct Workspace {
  Interpreter interpreter;
  Sampler sampler;
  std::uint32_t disturbed_in_a_row;
  std::uint64_t overspent_cycles;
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
  BurstRunner(const Environment& environment, Workspace& workspace, std::uint64_t start_cycles)
      : calibration_(environment.calibration),
        must_end_(environment.must_end),
        workspace_(workspace),
        start_cycles_(start_cycles) {}

  Burst run() {
    Interpreter& interpreter = workspace_.interpreter;
    Sampler& sampler = workspace_.sampler;
    Disturbance disturbance = Disturbance::kTotal;
    bool is_searched = false;
    if (workspace_.overspent_cycles > cycles(kMostOverspentMicroseconds)) {
      step(kBriefInstructions);
      interpreter.stop(BurstEnding::kOutOfBudget);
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
    interpreter.finish();
    Burst burst;
    sampler.finish(disturbance, burst);
    // However the search ends, the burst has what it came for.
    burst.end = is_searched ? BurstEnding::kComplete : interpreter.end();
    burst.is_cold = burst.timed && disturbance != Disturbance::kNone;
    burst.instructions = interpreter.instructions;
    burst.watched_stores = sampler.watched_stores();
    return burst;
  }

  void settle_account() {
    // Beyond the limit, the thread was most likely not running.
    const std::uint64_t owed =
        workspace_.overspent_cycles + std::min(elapsed_cycles(), cycles(kMostMicroseconds));
    workspace_.overspent_cycles = owed - std::min(owed, cycles(kAverageMicroseconds));
  }

 private:
  std::uint64_t cycles(std::uint64_t microseconds) const {
    return microseconds * calibration_.cycles_per_microsecond;
  }
  std::uint64_t elapsed_cycles() const { return memprof_read_clock().value - start_cycles_; }
  bool is_past(std::uint64_t microseconds) const {
    return elapsed_cycles() > cycles(microseconds) || (must_end_ != nullptr && *must_end_);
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
    Interpreter& interpreter = workspace_.interpreter;
    Sampler& sampler = workspace_.sampler;
    sampler.stop_picking();
    const std::uint32_t last = interpreter.instructions + kMostSearchedInstructions;
    for (unsigned steps = 0; interpreter.instructions < last && !sampler.has_all_stalls();
         ++steps) {
      if ((steps % kStepsBetweenClockReadings == 0 && is_past(kSearchMicroseconds)) ||
          !interpreter.step()) {
        return;
      }
      sampler.note_step();
    }
  }

  // False if the interpreter stopped first.
  bool step(std::uint32_t instructions) {
    Interpreter& interpreter = workspace_.interpreter;
    const std::uint32_t last = interpreter.instructions + instructions;
    for (unsigned steps = 1; interpreter.instructions < last && !workspace_.sampler.has_all_picks();
         ++steps) {
      if (steps % kStepsBetweenClockReadings == 0 && is_past(kMostMicroseconds)) {
        interpreter.stop(BurstEnding::kOutOfBudget);
      }
      if (!interpreter.step()) {
        return false;
      }
      workspace_.sampler.note_step();
    }
    return true;
  }

  const Calibration& calibration_;
  const std::atomic<bool>* must_end_;
  Workspace& workspace_;
  std::uint64_t start_cycles_;
};

}  // namespace

Burst run_burst(const Environment& environment, Workspace& workspace, const ucontext_t& interrupted,
                bool was_preempted) {
  const Guarded now = memprof_read_clock();
  if (!now.ok) {
    return {.end = BurstEnding::kUnsupported};
  }
  workspace.interpreter.start(environment, interrupted, workspace.sampler.observer());
  workspace.sampler.begin(environment, workspace.interpreter, now.value, was_preempted);
  BurstRunner runner(environment, workspace, now.value);
  const Burst burst = runner.run();
  runner.settle_account();
  return burst;
}

bool has_stored_to(const Workspace& workspace, std::uint64_t address) {
  return workspace.interpreter.has_stored_to(address);
}

}  // namespace memprof::runahead
