#include "runahead/sampler.h"

#include <algorithm>

#include "runahead/contention.h"
#include "runahead/timing.h"

namespace memprof::runahead {
namespace {

constexpr unsigned kGroupSize = 2;
// Pops and frames climb the stack as evenly as any scan.
constexpr std::uint64_t kNearStackBytes = 8 * 1024;

// An entry of lines_ is the low bits of the line's number, above these.
constexpr std::uint32_t kLoaded = 1;
constexpr std::uint32_t kPrefetched = 2;
constexpr std::uint32_t kHow = kLoaded | kPrefetched;

bool is_hit(Level level) { return level == Level::kL1OrL2 || level == Level::kL2OrL3; }

}  // namespace

void Sampler::begin(const Environment& environment, Machine& machine, std::uint64_t now_ticks) {
  environment_ = &environment;
  watched_stores_ = 0;
  machine_ = &machine;
  start_ticks_ = now_ticks;
  random_state_ += now_ticks;
  stack_pointer_ = machine.registers[kRsp];
  is_timing_ = false;
  position_ = untimed_seen_ = timed_count_ = 0;
  std::fill_n(lines_, kLines, 0);
  streams_.begin_burst();
}

Observer Sampler::observer() {
  return {[](void* self, Touch touch, std::uint64_t ip, std::uint64_t address, bool is_locked) {
            static_cast<Sampler*>(self)->see(touch, ip, address, is_locked);
          },
          this};
}

void Sampler::start_timing() {
  is_timing_ = true;
  position_ = 0;
}

std::uint32_t Sampler::random(std::uint32_t limit) {
  random_state_ = random_state_ * 6364136223846793005 + 1442695040888963407;
  return static_cast<std::uint32_t>((random_state_ >> 32) * limit >> 32);
}

// A fixed position in each group would fall in step with a loop.
inline bool Sampler::is_picked() {
  if (position_ == 0) {
    picked_position_ = random(kGroupSize);
  }
  const bool is_picked = position_ == picked_position_;
  position_ = (position_ + 1) % kGroupSize;
  return is_picked;
}

inline void Sampler::see(Touch touch, std::uint64_t ip, std::uint64_t address, bool is_locked) {
  if (ip - environment_->agent_code_start < environment_->agent_code_bytes) {
    watched_stores_ += touch == Touch::kStore && address == environment_->watched_address ? 1 : 0;
    return;
  }
  const Access access{
      .ip = ip, .address = address, .is_store = touch == Touch::kStore, .is_locked = is_locked};
  if (access.is_store) {
    if (environment_->wants_stores && is_picked()) {
      is_timing_ ? keep_timed(access, {}) : keep_untimed(access);
    }
    return;
  }
  const auto tag = static_cast<std::uint32_t>(address / kLineBytes << 2);
  std::uint32_t& line = lines_[slot_of(tag, kLines)];
  const std::uint32_t before = (line & ~kHow) == tag ? line & kHow : 0;
  if (touch == Touch::kPrefetch) {
    line = tag | (before == 0 ? kPrefetched : before);
    return;
  }
  line = tag | kLoaded;
  if (!environment_->wants_loads) {
    return;
  }
  static constexpr Streams::Run kNoRun;
  const bool is_near_stack = address - stack_pointer_ + kNearStackBytes < 2 * kNearStackBytes;
  const Streams::Run& run = is_near_stack ? kNoRun : streams_.note_load(ip, address);
  if (is_picked()) {
    is_timing_ ? keep_timed(access, {run, before == kPrefetched, before == kLoaded})
               : keep_untimed(access);
  }
  if (is_timing_) {
    // If the processor guessed that this load is not picked, it must not fetch the line meanwhile.
    stop_speculation();
  }
}

// Each of the warm-up's picks is as likely as any other to be among those kept.
void Sampler::keep_untimed(const Access& access) {
  const unsigned index = untimed_seen_ < kMaxAccesses ? untimed_seen_ : random(untimed_seen_ + 1);
  ++untimed_seen_;
  if (index < kMaxAccesses) {
    untimed_[index] = access;
    machine_->calls.describe(untimed_[index], untimed_calls_[index]);
  }
}

void Sampler::keep_timed(Access access, const Evidence& evidence) {
  if (timed_count_ == kMaxAccesses) {
    return;
  }
  if (!access.is_store) {
    const std::optional<LoadTime> time =
        time_first_load(access.address, environment_->calibration.clock);
    if (!time) {
      return;
    }
    const Thresholds& thresholds = environment_->calibration.thresholds;
    access.level = level_of(thresholds, time->line);
    // A page walk that took longer than this was interrupted.
    const bool has_walk =
        environment_->calibration.can_time_page_walks && time->translation <= 2 * thresholds.ram;
    access.latency_ticks = has_walk ? time->total() : time->line;
  }
  machine_->calls.describe(access, timed_calls_[timed_count_]);
  evidence_[timed_count_] = evidence;
  timed_[timed_count_++] = access;
}

// One look at a line serves all of the burst's picks of it.
bool Sampler::is_contended(const Access& access) {
  for (const Access* earlier = timed_; earlier != &access; ++earlier) {
    if (earlier->level == Level::kOtherCoreOrRam &&
        earlier->address / kLineBytes == access.address / kLineBytes) {
      return true;
    }
  }
  return is_taken_again(access.address, environment_->calibration);
}

void Sampler::label(Access& access, const Evidence& evidence) {
  const Streams::Permission permission = {
      [](void* machine, std::uint64_t address) {
        return static_cast<Machine*>(machine)->may_touch(address);
      },
      machine_};
  const WriteLog writes(*environment_, this, start_ticks_);
  const bool is_miss = access.level != Level::kNone && !is_hit(access.level);
  const bool is_like_ram = access.level == Level::kRam || access.level == Level::kL3OrRam;
  const bool is_streaming =
      streams_.is_streaming(streams_.latest(evidence.run), environment_->calibration, permission);
  if (is_miss && (is_contended(access) || ((is_like_ram || evidence.was_loaded) &&
                                           writes.was_written_elsewhere(access.address)))) {
    access.level = Level::kOtherCoreOrRam;
  } else if (is_miss && evidence.was_loaded) {
    access.level = Level::kNone;  // It had just been loaded, so the timing was disturbed.
  } else if (evidence.was_prefetched ? !is_hit(access.level)
                                     : is_streaming && access.level != Level::kRam) {
    access.level = Level::kStreaming;
  }
  if (access.level == Level::kNone || access.level == Level::kStreaming) {
    access.latency_ticks = 0;
  }
}

std::span<const Access> Sampler::finish() {
  for (unsigned i = 0; i < timed_count_; ++i) {
    if (!timed_[i].is_store) {
      label(timed_[i], evidence_[i]);
    }
  }
  const std::span<const Access> picks =
      has_timed_picks() ? std::span(timed_, timed_count_)
                        : std::span(untimed_, std::min<std::size_t>(untimed_seen_, kMaxAccesses));
  const WriteLog writes(*environment_, this, start_ticks_);
  for (const Access& access : picks) {
    if (access.is_store) {
      writes.note_store(access.address);
    }
  }
  return picks;
}

}  // namespace memprof::runahead
