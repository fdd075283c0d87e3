#include "runahead/measuring/timed_accesses.h"

#include <algorithm>

namespace memprof::runahead {
namespace {

// A tick evicts up to a third of L2, so it takes more slow controls than that to show anything
// else.
constexpr unsigned kSlowControlsIfDisturbed = 3;
constexpr unsigned kControlsInRamIfTotal = 2;
// Of the loads that can only have hit, no more than one in this many may time as a miss.
constexpr unsigned kCertainHitsPerSlowOne = 6;
constexpr unsigned kCertainHitsWanted = 6;
constexpr float kWeightOfEarlierBursts = 0.75F;
constexpr float kShareInL3AlwaysBelieved = 0.75F;

bool is_hit(TimedLevel level) {
  return level == TimedLevel::kL1OrL2 || level == TimedLevel::kL2OrL3;
}
bool is_like_ram(TimedLevel level) {
  return level == TimedLevel::kRam || level == TimedLevel::kL3OrRam;
}

}  // namespace

void TimedAccesses::begin(const Environment& environment, Interpreter& interpreter,
                          const SharingLog& sharing, bool was_preempted) {
  environment_ = &environment;
  interpreter_ = &interpreter;
  sharing_ = sharing;
  was_preempted_ = was_preempted;
  count_ = controls_ = controls_in_l3_ = controls_in_ram_ = certain_hits_ = slow_certain_hits_ = 0;
}

TimedAccess* TimedAccesses::time(const TimedAccess& access) {
  if (count_ == kMost) {
    return nullptr;
  }
  const std::optional<LoadTime> time =
      time_first_load(access.address, environment_->calibration.clock);
  if (!time) {
    return nullptr;
  }
  accesses_[count_] = access;
  accesses_[count_].time = *time;
  return &accesses_[count_++];
}

void TimedAccesses::offer_control(std::uint64_t ip, std::uint64_t address) {
  if (controls_ == kControls ||
      (!was_preempted_ && std::count(control_ips_, control_ips_ + controls_, ip) != 0)) {
    return;
  }
  if (const auto time = time_first_load(address, environment_->calibration.clock)) {
    const bool is_own = is_miss(time->line) && contention_at(address).cycles == 0;
    control_ips_[controls_++] = ip;
    controls_in_l3_ += is_own && time->line <= thresholds().l3_or_ram ? 1U : 0U;
    controls_in_ram_ += is_own && time->line > thresholds().l3_or_ram ? 1U : 0U;
  }
}

Disturbance TimedAccesses::disturbance() const {
  if (controls_in_l3_ + controls_in_ram_ < kSlowControlsIfDisturbed) {
    return was_preempted_ ? Disturbance::kOwnCaches : Disturbance::kNone;
  }
  return controls_in_ram_ >= kControlsInRamIfTotal ? Disturbance::kTotal : Disturbance::kOwnCaches;
}

bool TimedAccesses::may_be_shared(std::uint64_t address) const {
  return environment_->has_other_threads ||
         (environment_->is_shared != nullptr && environment_->is_shared(address));
}

LineContention TimedAccesses::contention_at(std::uint64_t address) {
  return may_be_shared(address) ? watch_line(address, environment_->calibration) : LineContention{};
}

bool TimedAccesses::is_taken_by_another_core(const TimedAccess& access) {
  if (!may_be_shared(access.address)) {
    return false;
  }
  // One look at a line serves all of the burst's accesses to it.
  for (const TimedAccess* earlier = accesses_; earlier != &access; ++earlier) {
    if (earlier->level == TimedLevel::kOtherCoreOrRam &&
        earlier->address / kLineBytes == access.address / kLineBytes) {
      return true;
    }
  }
  const bool is_odd_for_l3 =
      is_like_ram(access.level) || access.familiarity.is_in_burst || access.misses_as_a_rule;
  return contention_at(access.address).cycles != 0 ||
         (is_odd_for_l3 && sharing_.was_written_elsewhere(access.address));
}

// The first lines of a scan come before any prefetcher has noticed it. Zero if they were not timed.
std::uint32_t TimedAccesses::slowest_of_run(const TimedAccess& access) const {
  std::uint32_t slowest = 0;
  bool has_start = false;
  for (const TimedAccess& other : std::span(accesses_, count_)) {
    if (other.run.ip == access.run.ip && other.time.line <= thresholds().ram) {
      slowest = std::max(slowest, other.time.line);
      has_start |= other.run.steps <= 1 && !other.familiarity.is_in_burst && !other.is_early;
    }
  }
  return has_start ? slowest : 0;
}

void TimedAccesses::count_levels() {
  for (RecentLevels* const levels : {&recurring_, &new_lines_}) {
    *levels = {levels->in_l2 * kWeightOfEarlierBursts, levels->in_l3 * kWeightOfEarlierBursts};
  }
  recurring_.in_l2 += static_cast<float>(controls_ - controls_in_l3_ - controls_in_ram_);
  recurring_.in_l3 += static_cast<float>(controls_in_l3_);
  for (const TimedAccess& access : std::span(accesses_, count_)) {
    // The processor may have fetched these for the burst, so their hits say nothing.
    const bool may_be_prefetched = access.is_early || access.run.steps > 1;
    if (!access.familiarity.is_in_burst && !may_be_prefetched && !access.misses_as_a_rule &&
        access.time.line <= thresholds().l3) {
      RecentLevels& levels = access.familiarity.line_recurs ? recurring_ : new_lines_;
      (may_be_miss(access.time.line) ? levels.in_l3 : levels.in_l2) += 1;
    }
  }
}

// The tick evicts new lines from L2 as often as it does recurring ones. Unless far more of them
// come from L3, that is all that their times show.
bool TimedAccesses::is_l3_beyond_evictions() const {
  const float evicted = (recurring_.in_l3 + 1) / (recurring_.in_l2 + recurring_.in_l3 + 4);
  return new_lines_.in_l3 >=
         (new_lines_.in_l2 + new_lines_.in_l3) * std::min(2 * evicted, kShareInL3AlwaysBelieved);
}

void TimedAccesses::judge_line(TimedAccess& access, Streams& streams, Disturbance disturbance) {
  const Familiarity& familiarity = access.familiarity;
  access.level = level_of(thresholds(), access.time.line);
  access.line_cycles = access.time.line;
  const bool missed = access.level != TimedLevel::kNone && !is_hit(access.level);
  if (missed && is_taken_by_another_core(access)) {
    access.level = TimedLevel::kOtherCoreOrRam;
    return;
  }
  if (familiarity.is_in_burst) {
    ++certain_hits_;
    slow_certain_hits_ += missed ? 1U : 0U;
  }
  const Streams::Permission permission = {
      [](void* interpreter, std::uint64_t address) {
        return static_cast<Interpreter*>(interpreter)->may_touch(address);
      },
      interpreter_};
  access.run = streams.latest(access.run);
  const Streams::Scan scan = streams.classify(access.run, environment_->calibration, permission);
  access.is_in_scan = scan.is_streaming;
  const bool should_have_hit =
      familiarity.line_recurs
          ? familiarity.is_in_burst || !access.misses_as_a_rule || disturbance != Disturbance::kNone
          : (access.level == TimedLevel::kL3 || access.level == TimedLevel::kL2OrL3) &&
                !scan.is_streaming && disturbance == Disturbance::kNone &&
                !is_l3_beyond_evictions();
  access.was_evicted_by_tick = should_have_hit && may_be_miss(access.time.line);
  if (access.level == TimedLevel::kNone || (missed && should_have_hit)) {
    access.level = TimedLevel::kNone;
  } else if (familiarity.was_prefetched && missed) {
    access.level = TimedLevel::kStreaming;
  } else if (scan.is_streaming && access.level != TimedLevel::kRam) {
    access.level = TimedLevel::kStreaming;
    const std::uint32_t at_start = slowest_of_run(access);
    access.line_cycles = at_start != 0 ? at_start : scan.source_cycles;
  } else if (is_hit(access.level)) {
    // The clock's noise is several times the latency of either.
    access.level = familiarity.is_in_burst ? TimedLevel::kL1OrL2 : access.level;
    const std::uint32_t most =
        familiarity.is_in_burst ? 0 : environment_->calibration.levels.l2_cycles;
    if (access.level == TimedLevel::kL1OrL2) {
      access.line_cycles = std::max(std::min(access.line_cycles, most), kL1Cycles);
    }
  } else if (disturbance != Disturbance::kNone && access.level != TimedLevel::kRam) {
    access.level = access.level == TimedLevel::kL3 ? TimedLevel::kL2OrL3 : TimedLevel::kNone;
  }
}

void TimedAccesses::judge_translation(TimedAccess& access, Disturbance disturbance) const {
  const std::uint32_t cycles = access.time.translation;
  // A page walk that took longer than this was interrupted.
  if (!environment_->calibration.can_time_page_walks || cycles > 2 * thresholds().ram) {
    return;
  }
  if (!is_miss(cycles)) {
    access.tlb = Tlb::kHit;
  } else if (!access.familiarity.page_recurs &&
             (disturbance == Disturbance::kNone || access.level == TimedLevel::kRam)) {
    access.tlb = Tlb::kMiss;
    access.walk_cycles = cycles;
  }
}

bool TimedAccesses::judge(Streams& streams, Disturbance disturbance) {
  count_levels();
  for (TimedAccess& access : std::span(accesses_, count_)) {
    judge_line(access, streams, disturbance);
    judge_translation(access, disturbance);
  }
  // Where the burst gave too few loads that must hit, the clock is checked on a line of our own.
  for (; certain_hits_ < kCertainHitsWanted && count_ != 0; ++certain_hits_) {
    const auto own = reinterpret_cast<std::uint64_t>(&certain_hits_);
    slow_certain_hits_ +=
        is_miss(time_line(own, environment_->calibration.clock).value_or(0)) ? 1U : 0U;
  }
  return slow_certain_hits_ * kCertainHitsPerSlowOne <= certain_hits_;
}

}  // namespace memprof::runahead
