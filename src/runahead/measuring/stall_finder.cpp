#include "runahead/measuring/stall_finder.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <iterator>
#include <utility>

namespace memprof::runahead {
namespace {

constexpr unsigned kMostRecurringTimed = 12;
constexpr int kSlowOfSixteenIfRule = 15;
constexpr unsigned kMostSitesWithOnlyHits = 12;
constexpr unsigned kMostStoresChecked = 4;
constexpr unsigned kMostQueuedSites = 8;
constexpr std::uint64_t kLongestPrefetchedStride = 2 * kLineBytes;
constexpr std::uint16_t kLongestTightLoop = 100;
constexpr std::uint16_t kFewestRepeats = 8;
// No store queue holds more.
constexpr std::uint32_t kStoreQueueEntries = 96;
constexpr std::uint32_t kStoresDuringReplay = 16;
constexpr std::uint32_t kInstructionsDuringLock = 40;

std::uint32_t& tick_slot(RecentTicks& ticks, std::uint64_t ip) {
  return ticks.slots[slot_of(ip, std::size(ticks.slots))];
}

bool is_slow(TimedLevel level) {
  return level != TimedLevel::kNone && level != TimedLevel::kL1OrL2;
}

}  // namespace

void note_tick(RecentTicks& ticks, std::uint64_t ip) {
  __atomic_store_n(&tick_slot(ticks, ip), static_cast<std::uint32_t>(ip), __ATOMIC_RELAXED);
}

inline bool StallFinder::Site::misses_as_a_rule() const {
  return std::popcount(slow_recurring) >= kSlowOfSixteenIfRule;
}

void StallFinder::begin(const Environment& environment, Interpreter& interpreter,
                        TimedAccesses& timed) {
  environment_ = &environment;
  interpreter_ = &interpreter;
  timed_ = &timed;
  unlanded_ = nullptr;
  loops_.begin();
  ++burst_;
  misses_ = stores_ = recurring_timed_ = candidate_count_ = site_count_ = stall_count_ = 0;
}

inline bool StallFinder::is_ticked(std::uint64_t landing) const {
  return environment_->recent_ticks != nullptr &&
         __atomic_load_n(&tick_slot(*environment_->recent_ticks, landing), __ATOMIC_RELAXED) ==
             static_cast<std::uint32_t>(landing);
}

inline StallFinder::Site& StallFinder::site_of(std::uint64_t ip) {
  const auto index = static_cast<std::uint16_t>(slot_of(ip, kSites));
  Site& site = sites_[index];
  if (site.burst != burst_) {
    sites_in_burst_[site_count_++] = index;
    site.burst = burst_;
    site.hits_in_burst = site.lines_in_burst = site.last_instruction = site.last_in_ram =
        site.repeats = site.restarts = 0;
    site.work_of_repeats = 0;
    site.has_missed = site.is_scanning = false;
  }
  if (site.ip != ip) {
    site = {.ip = ip, .burst = burst_};
  }
  return site;
}

inline bool StallFinder::is_worth_timing(const Site& site, const TimedAccess& access) {
  const Familiarity& familiarity = access.familiarity;
  if (familiarity.is_in_burst) {
    return false;
  }
  if (!familiarity.line_recurs || !familiarity.page_recurs) {
    return true;
  }
  return site.is_ticked && !access.is_early &&
         (site.misses_as_a_rule() || recurring_timed_++ < kMostRecurringTimed);
}

inline void StallFinder::count_hit(Site& site, std::uint64_t address) {
  site.hit_address = address;
  ++site.hits;
  ++site.hits_in_burst;
}

TimedAccess* StallFinder::see(const Seen& seen, const TimedAccess& access) {
  if (is_full()) {
    unlanded_ = nullptr;
    return nullptr;
  }
  Site& site = site_of(seen.ip);
  const auto now = static_cast<std::uint16_t>(interpreter_->instructions + 1);
  const auto interval =
      static_cast<std::uint16_t>(site.last_instruction != 0 ? now - site.last_instruction : 0);
  site.last_instruction = now;
  const std::uint8_t mispredictions = interpreter_->path.mispredictions();
  const bool is_restart = std::exchange(site.mispredictions, mispredictions) != mispredictions;
  const auto path_length = static_cast<std::uint16_t>(interpreter_->path.length());
  const auto work =
      static_cast<std::uint16_t>(path_length - std::exchange(site.path_length, path_length));
  if (interval != 0 && interval <= kLongestTightLoop) {
    ++site.repeats;
    site.work_of_repeats += work;
    site.restarts = static_cast<std::uint16_t>(site.restarts + (is_restart ? 1 : 0));
  }
  site.loads |= !seen.is_store;
  site.stores |= seen.is_store;
  site.is_locked = seen.is_locked;
  site.is_dependent = interpreter_->follows_miss;
  site.is_near_stack = seen.is_near_stack;
  if (!access.familiarity.is_in_burst) {
    ++site.lines_in_burst;
  }
  stores_ += seen.is_store ? 1U : 0U;
  if (interval == 0) {
    site.is_ticked |= is_ticked(interpreter_->registers[kNextIp]);
  }
  unlanded_ = &site;
  awaits_branch_ = false;

  TimedAccess* const timed = is_worth_timing(site, access) ? timed_->time(access) : nullptr;
  if (timed == nullptr) {
    count_hit(site, access.address);
    return nullptr;
  }
  timed->misses_as_a_rule = site.misses_as_a_rule();
  loops_.note_line(*interpreter_, access.address, site.lines_in_burst);
  candidates_[candidate_count_++] = {timed,    seen.ip,       now,
                                     interval, seen.is_store, site.is_dependent};
  if (timed_->may_be_miss(timed->time.line) && !access.familiarity.line_recurs &&
      !timed_->says_nothing(*timed)) {
    ++misses_;
  }
  return timed;
}

void StallFinder::see_write_back() {
  if (unlanded_ != nullptr) {
    unlanded_->stores = true;
    ++stores_;
  }
}

// A comparison retires together with the branch that follows it, so its ticks arrive after both.
void StallFinder::note_landing() {
  Site& site = *unlanded_;
  const Op op = interpreter_->last_op;
  if (!awaits_branch_ || op == Op::kJumpIf) {
    std::uint64_t& landing = site.landings[awaits_branch_ ? 1 : 0];
    if (landing != interpreter_->ip || site.hits_in_burst <= 1) {
      landing = interpreter_->ip;
      site.is_ticked |= is_ticked(landing);
    }
  }
  awaits_branch_ = !awaits_branch_ && (op == Op::kCmp || op == Op::kTest);
  if (!awaits_branch_) {
    unlanded_ = nullptr;
  }
}

// Null if there is no room.
Stall* StallFinder::report(const Site& site, std::uint64_t address, std::uint32_t executions) {
  if (stall_count_ == kMaxStalls) {
    return nullptr;
  }
  Stall& stall = stalls_[stall_count_++];
  stall = {.ip = site.ip,
           .address = address,
           .waiting_ip = site.ip,
           .landings = {site.landings[0], site.landings[1]},
           .executions = executions,
           .level = TimedLevel::kL1OrL2,
           .is_load = site.loads,
           .is_store = site.stores,
           .is_locked = site.is_locked,
           .is_dependent = site.is_dependent,
           .is_restarted = site.repeats >= kFewestRepeats && 4 * site.restarts >= site.repeats};
  return &stall;
}

void StallFinder::report_candidate(const Candidate& candidate, Disturbance disturbance) {
  const TimedAccess& timed = *candidate.timed;
  Site& site = site_of(candidate.ip);
  site.loads |= !candidate.is_store;  // in case another instruction has had its slot
  site.stores |= candidate.is_store;
  const auto line = static_cast<std::uint16_t>(timed.address / kLineBytes);
  if (timed.familiarity.line_recurs && disturbance == Disturbance::kNone &&
      std::exchange(site.last_recurring_line, line) != line) {
    site.slow_recurring = static_cast<std::uint16_t>(site.slow_recurring << 1 |
                                                     (timed_->is_miss(timed.time.line) ? 1 : 0));
  }
  // The first lines of each page outrun the prefetcher, and are part of the same wait.
  const bool is_scan =
      timed.level == TimedLevel::kStreaming ||
      (timed.level == TimedLevel::kRam && timed.is_in_scan &&
       static_cast<std::uint64_t>(std::abs(timed.run.stride)) <= kLongestPrefetchedStride);
  const bool is_cached_scan =
      is_scan && (timed.line_cycles != 0 ? !timed_->may_be_miss(timed.line_cycles)
                                         : timed.familiarity.line_recurs);
  // Once one of an instruction's lines is found in RAM, the processor had fetched no later one.
  if (!is_scan && timed.level != TimedLevel::kOtherCoreOrRam && timed_->says_nothing(timed) &&
      site.last_in_ram == 0) {
    return;
  }
  const bool is_hit = timed.level == TimedLevel::kL1OrL2 || is_cached_scan ||
                      (timed.was_evicted_by_tick && !is_scan);
  if (is_hit ? timed.tlb != Tlb::kMiss : timed.level == TimedLevel::kNone) {
    if (is_hit) {
      count_hit(site, timed.address);
    }
    return;
  }
  // A long step that the prefetcher did not follow is a miss like any other, but is rehearsed too.
  const bool has_stride = is_scan || (timed.level == TimedLevel::kRam && timed.is_in_scan);
  if (has_stride && !is_hit) {
    loops_.note_in_scan(static_cast<unsigned>(&candidate - candidates_));
  }
  // One entry says all that there is to say of a scan.
  for (Stall& earlier : std::span(stalls_, is_scan && site.is_scanning ? stall_count_ : 0)) {
    if (earlier.ip == site.ip && earlier.level == TimedLevel::kStreaming) {
      ++earlier.executions;
      earlier.interval = candidate.interval != 0 ? candidate.interval : earlier.interval;
      return;
    }
  }
  if (Stall* const stall = report(site, timed.address, 1)) {
    site.has_missed = true;
    site.is_scanning |= is_scan && !is_cached_scan;
    // Its whole loop is judged by it, so its hits at other times must be known too.
    site.is_ticked |= site.is_scanning;
    stall->level = is_hit ? TimedLevel::kL1OrL2 : is_scan ? TimedLevel::kStreaming : timed.level;
    stall->tlb = timed.tlb;
    stall->line_cycles = timed.line_cycles;
    stall->walk_cycles = timed.walk_cycles;
    stall->interval = candidate.interval;
    // Misses that go to RAM overlap only with each other, however many hits lie between them.
    if (!is_scan && timed.level == TimedLevel::kRam) {
      const std::uint16_t last = std::exchange(site.last_in_ram, candidate.instruction);
      stall->interval =
          last != 0 ? static_cast<std::uint16_t>(candidate.instruction - last) : candidate.interval;
    }
    stall->is_dependent = candidate.is_dependent;
    if (has_stride && !timed.familiarity.was_prefetched) {
      stall->stride = static_cast<std::int32_t>(
          std::clamp<std::int64_t>(timed.run.stride, INT32_MIN, INT32_MAX));
    }
  }
}

// How long the instruction waits for its line because other threads use it too, or zero.
std::uint32_t StallFinder::contended_cycles(const Site& site) {
  if (site.is_near_stack) {
    return 0;
  }
  const auto [cycles, is_by_sibling] = timed_->contention_at(site.hit_address);
  const auto interval = static_cast<std::uint32_t>(
      interpreter_->instructions / std::max<std::uint32_t>(site.hits_in_burst, 1) + 1);
  const SharingLog& sharing = timed_->sharing();
  if (!site.stores && cycles != 0 && !is_by_sibling) {
    sharing.note_reader(site.hit_address, {cycles, interval});
  } else if (site.stores && cycles == 0) {
    // A store waits only if the line has been read since the store before it.
    const std::optional<Reader> reader = sharing.reader_elsewhere(site.hit_address);
    const std::uint32_t own = interval + (site.is_locked ? kInstructionsDuringLock : 0);
    return reader && random_ % std::max(reader->interval, 1U) < own ? reader->cycles : 0;
  }
  return cycles;
}

// A line that other cores take is among these, since it recurs, and shows only when it is watched.
void StallFinder::report_hits(Site& site) {
  // A scan's stride tells of its hits.
  const std::uint32_t hits = site.is_scanning ? 0 : site.hits;
  site.hits = 0;
  site.was_reported = true;
  if (Stall* const stall = hits != 0 ? report(site, site.hit_address, hits) : nullptr) {
    stall->line_cycles = contended_cycles(site);
    if (stall->line_cycles != 0) {
      stall->level = TimedLevel::kOtherCoreOrRam;
      stall->executions = std::max<std::uint32_t>(site.hits_in_burst, 1);
      site.has_missed = true;
    }
  }
}

// The work of a tight loop goes on while its scattered stores miss, or its atomics wait for their
// lines. It is shared among those that do.
void StallFinder::describe_stores() {
  const auto overlaps_work = [](const Site& site) {
    return site.stores && (!site.loads || site.is_locked) && site.repeats >= kFewestRepeats;
  };
  const auto missing = static_cast<std::uint32_t>(
      std::ranges::count_if(std::span(sites_in_burst_, site_count_), [&](std::uint16_t index) {
        return overlaps_work(sites_[index]) && sites_[index].has_missed;
      }));
  for (Stall& stall : std::span(stalls_, stall_count_)) {
    const Site& site = sites_[slot_of(stall.ip, kSites)];
    if (site.ip == stall.ip && overlaps_work(site) && stall.stride == 0) {
      stall.scan.work = static_cast<std::uint16_t>(
          std::max(site.work_of_repeats / site.repeats / std::max(missing, 1U), 1U));
    }
  }
}

// Stores leave the core in order. Behind a slow one they queue, and ticks fall on whichever finds
// the queue full, on a locked instruction that must wait for it to empty, or on the next access to
// a contended line. When another core takes it, the loads that had run ahead of the store are
// done again, and get ticks too.
void StallFinder::report_queued_stores() {
  const Stall* slowest = nullptr;
  std::uint32_t slow_stores = 0;
  for (const Stall& stall : std::span(stalls_, stall_count_)) {
    if (stall.is_store && !stall.is_locked && is_slow(stall.level)) {
      slow_stores += stall.executions;
      slowest = slowest == nullptr || stall.line_cycles > slowest->line_cycles ? &stall : slowest;
    }
  }
  if (slowest == nullptr) {
    return;
  }
  unsigned reported = 0;
  for (const std::uint16_t index : std::span(sites_in_burst_, site_count_)) {
    const Site& site = sites_[index];
    const bool is_held_up = site.stores || slowest->level == TimedLevel::kOtherCoreOrRam;
    const bool was_just_reported = site.was_reported && site.hits == 0;
    if (!is_held_up || !site.is_ticked || site.has_missed || !was_just_reported ||
        reported++ >= kMostQueuedSites || stall_count_ == kMaxStalls) {
      continue;
    }
    const std::uint32_t all = std::max(stores_, 1U);
    const std::uint32_t queued =
        std::min(slow_stores * (site.stores ? kStoreQueueEntries : kStoresDuringReplay), all);
    Stall& stall = stalls_[stall_count_++];
    stall = *slowest;
    stall.waiting_ip = site.ip;
    stall.landings = {site.landings[0], site.landings[1]};
    stall.executions = (site.hits_in_burst * queued + all / 2) / all;
    const bool bears_it_all =
        site.is_locked || (slowest->level == TimedLevel::kOtherCoreOrRam &&
                           site.hit_address / kLineBytes == slowest->address / kLineBytes);
    stall.is_dependent = bears_it_all || slowest->level == TimedLevel::kStreaming;
    if (bears_it_all) {
      stall.executions = std::min<std::uint32_t>(site.hits_in_burst, slow_stores);
    } else if (stall.is_dependent) {  // A scan's lines are shared evenly among all the stores.
      stall.executions = (site.hits_in_burst * slow_stores + all / 2) / all;
    }
    stall_count_ -= stall.executions == 0 ? 1U : 0U;
  }
}

std::span<Stall> StallFinder::finish(Disturbance disturbance, std::uint32_t random) {
  random_ = random;
  for (const Candidate& candidate : std::span(candidates_, candidate_count_)) {
    report_candidate(candidate, disturbance);
  }
  // A loop's instructions are shared among the arrays that it scans.
  const std::span<Stall> misses(stalls_, stall_count_);
  const auto scans = std::ranges::count(misses, TimedLevel::kStreaming, &Stall::level);
  for (Stall& stall : misses) {
    if (stall.level == TimedLevel::kStreaming && stall.stride != 0) {
      stall.interval = static_cast<std::uint16_t>((stall.interval + scans - 1) / scans);
    }
    if (stall.stride != 0) {
      loops_.describe(stall);
    }
  }
  // Not all fit. The hits of the others are kept for a later burst, and those that were never
  // reported go first.
  const std::span<std::uint16_t> indices(sites_in_burst_, site_count_);
  std::rotate(indices.begin(), indices.begin() + (site_count_ != 0 ? random % site_count_ : 0),
              indices.end());
  for (const std::uint16_t index : indices) {
    if (sites_[index].has_missed) {
      report_hits(sites_[index]);
    }
  }
  unsigned with_only_hits = 0;
  for (const bool was_reported : {false, true}) {
    for (const std::uint16_t index : indices) {
      Site& site = sites_[index];
      if (site.is_ticked && site.hits != 0 && site.was_reported == was_reported &&
          with_only_hits++ < kMostSitesWithOnlyHits) {
        report_hits(site);
      }
    }
  }
  // A contended store holds up the stores after it, and may get no tick itself.
  unsigned checked = 0;
  for (const std::uint16_t index : indices) {
    Site& site = sites_[index];
    if (site.stores && !site.is_near_stack && site.hits != 0 && checked++ < kMostStoresChecked &&
        contended_cycles(site) != 0) {
      report_hits(site);
    }
  }
  describe_stores();
  report_queued_stores();
  return {stalls_, stall_count_};
}

}  // namespace memprof::runahead
