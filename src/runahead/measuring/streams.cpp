#include "runahead/measuring/streams.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "memprof/runahead/guarded.h"
#include "runahead/interpreter/bits.h"
#include "runahead/measuring/timing.h"

namespace memprof::runahead {
namespace {

// Uneven steps of up to this, all one way, are followed as well as even ones.
constexpr std::uint64_t kShortStepBytes = 512;
constexpr std::uint64_t kLongRunBytes = 4 * kLineBytes;
constexpr unsigned kStepsThatFillABurst = 6;
// Prefetchers get no further ahead than either of these.
constexpr std::uint64_t kPrefetchReachBytes = 2 * kPageBytes;
constexpr std::uint64_t kPrefetchReachSteps = 32;
constexpr std::uint64_t kLargestL2Bytes = 2 << 20;
constexpr std::uint64_t kSmallestL2Bytes = 256 << 10;

std::uint32_t saturated_bytes(std::int64_t step) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(magnitude(step), UINT32_MAX));
}

std::int64_t difference(std::uint64_t to, std::uint64_t from) {
  return static_cast<std::int64_t>(to - from);
}

bool is_long(const Streams::Run& run) {
  return run.steps >= (run.is_even ? 3 : 6) &&
         magnitude(difference(run.last, run.first)) >= kLongRunBytes;
}

}  // namespace

void Streams::begin_burst() {
  ++burst_;
  loads_ = 0;
  witness_count_ = 0;
  for (Run& run : runs_) {
    run.ip = 0;
  }
}

// Two instructions of a loop that shared a slot would both lose their steps for the whole run.
inline std::size_t Streams::slot_of_run(std::uint64_t ip) const {
  constexpr std::size_t kSlotsTried = 4;
  const std::size_t home = slot_of(ip, kRuns);
  for (std::size_t tried = 0; tried < kSlotsTried; ++tried) {
    const std::size_t slot = (home + tried) % kRuns;
    if (runs_[slot].ip == ip || runs_[slot].ip == 0) {
      return slot;
    }
  }
  return home;
}

const Streams::Run& Streams::note_access(std::uint64_t ip, std::uint64_t address) {
  Run& run = runs_[slot_of_run(ip)];
  const std::int64_t step = difference(address, run.last);
  if (run.ip != ip) {
    run = {.ip = ip, .first = address, .last = address, .first_load = loads_};
  } else if (step != 0) {
    const bool is_short = magnitude(step) <= kShortStepBytes &&
                          magnitude(run.stride) <= kShortStepBytes &&
                          (step < 0) == (run.stride < 0);
    if (run.steps > 0 && (step == run.stride || is_short)) {
      run.is_even &= step == run.stride;
      ++run.steps;
    } else {
      if (run.steps >= 2 && (step < 0) != (run.stride < 0)) {
        run.went_back = saturated_bytes(step);
      }
      run.follows_another = run.steps > 0;
      run.first = run.last;
      run.is_even = true;
      run.steps = 1;
    }
    run.halves = magnitude(difference(2 * magnitude(step), magnitude(run.stride))) <
                 magnitude(run.stride) / 8;
    run.stride = step;
    run.last = address;
  }
  run.last_load = loads_++;
  return run;
}

Streams::Run Streams::latest(const Run& run) const {
  const Run& now = runs_[slot_of_run(run.ip)];
  // A run that begins with the sampled load is only recognised at its next step.
  return now.ip == run.ip && (now.first == run.first || now.first == run.last) ? now : run;
}

// A short loop over one object would end, or jump to the next object.
bool Streams::fills_burst(const Run& run) const {
  return run.steps >= kStepsThatFillABurst && !run.follows_another &&
         4 * (run.last_load - run.first_load) >= 3 * loads_;
}

Streams::Scan Streams::classify(const Run& run, const Calibration& calibration,
                                Permission permission) {
  // With much work for each element, a burst sees too little of a scan. Several bursts see enough.
  const bool may_be_slow_scan = run.steps >= 2 && !run.follows_another;
  if (!is_long(run) && !may_be_slow_scan) {
    return {};
  }
  History& history = histories_[slot_of(run.ip, kHistories)];
  if (history.ip != run.ip) {
    history = {.ip = run.ip};
  }
  if (history.burst != burst_) {
    judge(history, run, calibration, permission);
    note_course(history, run);
    if (const Run& now = runs_[slot_of_run(run.ip)]; now.ip == run.ip && now.went_back != 0) {
      history.walk_bytes = now.went_back;
    }
    std::copy_backward(history.addresses, history.addresses + kRemembered - 1,
                       history.addresses + kRemembered);
    history.addresses[0] = run.last;
    history.count = static_cast<std::uint8_t>(std::min(history.count + 1U, kRemembered));
    history.burst = burst_;
  }
  return {!history.is_resident && (is_long(run) || fills_burst(run) || history.is_advancing),
          history.source_cycles};
}

// What it knew is forgotten when the stride changes, since that is another array.
void Streams::note_course(History& history, const Run& run) {
  const std::uint32_t stride = run.is_even ? saturated_bytes(run.stride) : 1;
  if (std::exchange(history.stride, stride) != stride) {
    history.seen = {run.last, run.last};
    history.walk_bytes = 0;
    history.spacing = stride;
  } else {
    const std::uint64_t moved = magnitude(difference(run.last, history.addresses[0]));
    history.spacing = std::gcd(history.spacing, static_cast<std::uint32_t>(moved % stride));
  }
  history.seen = {std::min({history.seen.start, run.first, run.last}),
                  std::max({history.seen.end, run.first + 1, run.last + 1})};
}

std::optional<Streams::Course> Streams::course_of(std::uint64_t stream) const {
  const Run& run = runs_[slot_of_run(stream)];
  const History& history = histories_[slot_of(stream, kHistories)];
  const bool has_ended = 4 * (loads_ - run.last_load) > loads_;
  if (run.ip != stream || history.ip != stream || history.burst != burst_ || has_ended ||
      !is_long(run)) {
    return std::nullopt;
  }
  const bool has_columns = history.stride > kLineBytes && history.spacing < kLineBytes;
  return Course{.last = run.last,
                .seen = history.seen,
                .walk_bytes = history.walk_bytes,
                .column_bytes = has_columns ? history.spacing : 0,
                .is_advancing = history.is_advancing};
}

// Zero if it may not be read. The instructions of an unrolled loop have neighbours as their
// witnesses, and timing one would fetch the others, so the first stands for all.
std::uint32_t Streams::time_witness(std::uint64_t address, const Calibration& calibration,
                                    Permission permission) {
  for (const Witness& earlier : std::span(witnesses_, witness_count_)) {
    if (magnitude(difference(earlier.address, address)) < kPageBytes) {
      return earlier.cycles;
    }
  }
  if (address == 0 || witness_count_ == kWitnesses ||
      !permission.may_load(permission.context, address)) {
    return 0;
  }
  const std::uint32_t cycles =
      time_first_load(address, calibration.clock).value_or(LoadTime{}).line;
  witnesses_[witness_count_++] = {address, cycles};
  return cycles;
}

// A scan that repeats has been ahead of where it is now. If such a line, too far ahead to have been
// prefetched, is still in L1 or L2, then so is the array. For a larger array, a line that it passed
// long ago tells L3 from RAM.
void Streams::judge(History& history, const Run& run, const Calibration& calibration,
                    Permission permission) {
  const std::uint64_t reach =
      std::max(kPrefetchReachBytes, kPrefetchReachSteps * magnitude(run.stride));
  const auto lead = [&](std::uint64_t a, std::uint64_t b) {
    return run.stride < 0 ? difference(b, a) : difference(a, b);
  };
  std::uint64_t witness = 0;
  std::uint64_t distant_witness = 0;
  std::uint64_t nearest = ~std::uint64_t{0};
  std::uint64_t farthest = 0;
  history.is_advancing = history.count >= kRemembered - 1;
  for (unsigned i = 0; i < history.count; ++i) {
    const std::int64_t ahead = lead(history.addresses[i], run.last);
    if (witness == 0 && ahead > 0 && magnitude(ahead) >= reach &&
        magnitude(ahead) <= kLargestL2Bytes) {
      witness = history.addresses[i];
    }
    if (magnitude(ahead) > kLargestL2Bytes) {
      distant_witness = history.addresses[i];
    }
    nearest = std::min(nearest, magnitude(ahead));
    farthest = std::max(farthest, magnitude(ahead));
    history.is_advancing &=
        lead(history.addresses[i], i == 0 ? run.last : history.addresses[i - 1]) < 0;
  }
  // The tick may have evicted a near witness, and L3 keeps a few lines of any array. So each goes
  // by the last two.
  if (const std::uint32_t cycles = time_witness(witness, calibration, permission); cycles != 0) {
    const std::uint32_t before = std::exchange(history.witness_cycles, cycles);
    history.source_cycles = before != 0 ? std::min(before, cycles) : cycles;
    history.is_resident = cycles <= calibration.levels.thresholds.l2;
    return;
  }
  // Only the oldest, since timing a line brings it back.
  if (history.count == kRemembered && distant_witness == history.addresses[kRemembered - 1]) {
    const std::uint32_t cycles = time_witness(distant_witness, calibration, permission);
    history.source_cycles = std::max(std::exchange(history.witness_cycles, cycles), cycles);
  }
  if (history.count >= 2 && farthest < kPrefetchReachBytes) {
    history.is_resident = true;
  } else if (nearest > kSmallestL2Bytes || (history.is_advancing && history.count == kRemembered)) {
    history.is_resident = false;
  }
}

}  // namespace memprof::runahead
