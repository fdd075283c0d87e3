#pragma once

#include <cstdint>

#include "memprof/runahead/runahead.h"
#include "runahead/interpreter/interpreter.h"
#include "runahead/measuring/contention.h"
#include "runahead/measuring/line_history.h"
#include "runahead/measuring/streams.h"
#include "runahead/measuring/timing.h"

namespace memprof::runahead {

// An access whose line was timed just before the burst made it.
struct TimedAccess {
  std::uint64_t address = 0;
  Familiarity familiarity;
  Streams::Run run;
  // In the warm-up. The processor may have fetched the line already, and the tick moved it to L3.
  // So only RAM says anything.
  bool is_early = false;
  // Its instruction finds even recurring lines gone nearly every time, which no tick can explain.
  bool misses_as_a_rule = false;
  LoadTime time;

  // What judge() makes of it.
  TimedLevel level = TimedLevel::kNone;
  Tlb tlb = Tlb::kUnknown;
  std::uint32_t line_cycles = 0;  // Of a scan: to where its array lives, or zero if not known.
  std::uint32_t walk_cycles = 0;
  bool is_in_scan = false;
  bool was_evicted_by_tick = false;  // It would have hit, whatever its time.
};

// What has happened to the caches and the clock since the thread was interrupted.
enum class Disturbance : std::uint8_t {
  kNone,
  kOwnCaches,  // L1 and L2 were emptied, so a line that comes from L3 may have been in them.
  kTotal,      // No time says anything.
};

// Times a burst's accesses, and turns times into levels. A level is right, or it is not given.
// It starts as zeros.
class TimedAccesses {
 public:
  static constexpr unsigned kMost = 96;

  void begin(const Environment& environment, Interpreter& interpreter, const SharingLog& sharing,
             bool was_preempted);

  // Null if the load faulted, or if there is no room.
  TimedAccess* time(const TimedAccess& access);

  // A control is a line that should be cached, because it recurs. Unless the thread is known to
  // have been preempted, each is of another instruction, since one may miss as a rule.
  void offer_control(std::uint64_t ip, std::uint64_t address);
  // What the controls show so far.
  Disturbance disturbance() const;

  // Gives every access its level. False if the clock was too noisy for any to be trusted.
  bool judge(Streams& streams, Disturbance disturbance);

  // Of a line that this burst has accessed.
  LineContention contention_at(std::uint64_t address);
  const SharingLog& sharing() const { return sharing_; }
  bool is_miss(std::uint32_t cycles) const { return cycles > thresholds().l2_or_l3; }
  bool may_be_miss(std::uint32_t cycles) const { return cycles > thresholds().l2; }
  bool says_nothing(const TimedAccess& access) const {
    return access.is_early && access.time.line <= thresholds().l3;
  }

 private:
  static constexpr unsigned kControls = 4;

  // How many of some lines came from L2 and from L3. Each burst counts for less than the next.
  struct RecentLevels {
    float in_l2;
    float in_l3;
  };

  const Thresholds& thresholds() const { return environment_->calibration.levels.thresholds; }
  bool may_be_shared(std::uint64_t address) const;
  bool is_taken_by_another_core(const TimedAccess& access);
  void count_levels();
  bool is_l3_beyond_evictions() const;
  void judge_line(TimedAccess& access, Streams& streams, Disturbance disturbance);
  void judge_translation(TimedAccess& access, Disturbance disturbance) const;
  std::uint32_t slowest_of_run(const TimedAccess& access) const;

  const Environment* environment_;
  Interpreter* interpreter_;
  SharingLog sharing_;
  bool was_preempted_;
  unsigned count_;
  unsigned controls_;
  unsigned controls_in_l3_;
  unsigned controls_in_ram_;
  unsigned certain_hits_;
  unsigned slow_certain_hits_;
  RecentLevels recurring_;
  RecentLevels new_lines_;
  std::uint64_t control_ips_[kControls];
  TimedAccess accesses_[kMost];
};

}  // namespace memprof::runahead
