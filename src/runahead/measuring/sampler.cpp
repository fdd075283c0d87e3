#include "runahead/measuring/sampler.h"

#include <algorithm>

#include "runahead/measuring/scan_rehearsal.h"

namespace memprof::runahead {
namespace {

constexpr unsigned kGroupSize = 2;
// Pops and frames climb the stack as evenly as any scan.
constexpr std::uint64_t kNearStackBytes = 8 * 1024;

}  // namespace

void Sampler::begin(const Environment& environment, Interpreter& interpreter,
                    std::uint64_t now_cycles, bool was_preempted) {
  environment_ = &environment;
  watched_stores_ = 0;
  interpreter_ = &interpreter;
  random_state_ += now_cycles;
  stack_pointer_ = interpreter.registers[kRsp];
  sharing_ = SharingLog(environment, this, now_cycles);
  is_timing_ = is_chasing_ = false;
  is_picking_ = true;
  position_ = untimed_seen_ = pick_count_ = 0;
  last_load_address_ = 0;
  lines_.begin_burst();
  log_.begin();
  streams_.begin_burst();
  timed_.begin(environment, interpreter, sharing_, was_preempted);
  stalls_.begin(environment, interpreter, timed_);
}

Observer Sampler::observer() {
  return {[](void* self, AccessKind kind, std::uint64_t ip, std::uint64_t address, bool is_locked) {
            static_cast<Sampler*>(self)->see(kind, ip, address, is_locked);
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
inline bool Sampler::is_picked(bool is_store) {
  if (!is_picking_ || !(is_store ? environment_->wants_stores : environment_->wants_loads)) {
    return false;
  }
  if (position_ == 0) {
    picked_position_ = random(kGroupSize);
  }
  const bool is_picked = position_ == picked_position_;
  position_ = (position_ + 1) % kGroupSize;
  return is_picked && !has_all_picks();
}

inline void Sampler::see(AccessKind kind, std::uint64_t ip, std::uint64_t address, bool is_locked) {
  const bool is_store = kind == AccessKind::kStore;
  if (ip - environment_->agent_code_start < environment_->agent_code_bytes) {
    watched_stores_ += is_store && address == environment_->watched_address ? 1 : 0;
    return;
  }
  if (kind == AccessKind::kPrefetch) {
    lines_.note_prefetch(address);
    log_.note_prefetch(address);
    return;
  }
  const PickedAccess access{
      .ip = ip, .address = address, .is_store = is_store, .is_locked = is_locked};
  const bool is_picked_now = is_picked(is_store);
  const TimedAccess* timed = nullptr;
  if (is_store && address == last_load_address_ &&
      interpreter_->instructions == last_load_instruction_) {
    stalls_.see_write_back();
  } else {
    last_load_instruction_ = interpreter_->instructions;
    last_load_address_ = is_store ? 0 : address;
    static constexpr Streams::Run kNoRun;
    // An access that straddles two lines waits for whichever the burst has not met.
    std::uint64_t awaited = address;
    Familiarity familiarity = lines_.note_access(awaited);
    if (familiarity.is_in_burst && address % kLineBytes + interpreter_->access_size > kLineBytes) {
      awaited = (address | (kLineBytes - 1)) + 1;
      familiarity = lines_.note_access(awaited);
    }
    const bool is_near_stack = address - stack_pointer_ + kNearStackBytes < 2 * kNearStackBytes;
    const Streams::Run& run =
        is_near_stack ? kNoRun : streams_.note_access(Streams::stream_of(ip, is_store), address);
    if (!is_timing_ && familiarity.line_recurs && !familiarity.is_in_burst) {
      timed_.offer_control(ip, awaited);
    }
    // The processor cannot have run ahead along a chase, so that needs no warm-up.
    const bool is_link = interpreter_->follows_miss && !familiarity.line_recurs;
    const TimedAccess seen{.address = awaited,
                           .familiarity = familiarity,
                           .run = run,
                           .is_early = !is_timing_ && !(is_link && is_chasing_)};
    timed = stalls_.see({ip, is_store, is_locked, is_near_stack}, seen);
    is_chasing_ |= is_link && timed != nullptr && timed_.may_be_miss(timed->time.line);
    if (timed == nullptr && is_picked_now && is_timing_ && !is_store) {
      timed = timed_.time(seen);
    }
    interpreter_->follows_miss |= !is_store && !familiarity.line_recurs;
    if (!familiarity.line_recurs && !is_near_stack) {
      log_.add({ip, interpreter_->instructions, interpreter_->source_of_address, is_store, timed},
               seen);
    }
    const std::uint8_t line =
        log_.touch(address, interpreter_->access_size, interpreter_->instructions);
    interpreter_->source_line =
        std::max(interpreter_->source_line, static_cast<std::uint8_t>(2 * line));
  }
  if (is_picked_now && !is_timing_) {
    keep_untimed(access);
  } else if (is_picked_now && (is_store || timed != nullptr)) {
    keep_timed(access, is_store ? nullptr : timed);
  }
  // If the processor guessed that this access is not timed, it must not fetch the line meanwhile.
  stop_speculation();
}

// Each of the warm-up's picks is as likely as any other to be among those kept.
void Sampler::keep_untimed(const PickedAccess& access) {
  const unsigned index = untimed_seen_ < kMaxAccesses ? untimed_seen_ : random(untimed_seen_ + 1);
  ++untimed_seen_;
  if (index < kMaxAccesses) {
    untimed_[index] = access;
    interpreter_->calls.describe(untimed_[index], untimed_calls_[index]);
  }
}

void Sampler::keep_timed(const PickedAccess& access, const TimedAccess* timed) {
  picks_[pick_count_] = access;
  interpreter_->calls.describe(picks_[pick_count_], pick_calls_[pick_count_]);
  times_of_picks_[pick_count_++] = timed;
}

void Sampler::finish(Disturbance disturbance, Burst& burst) {
  const bool is_trusted = disturbance != Disturbance::kTotal && timed_.judge(streams_, disturbance);
  burst.timed = is_timing_ && is_trusted;
  for (unsigned i = 0; i < pick_count_ && is_trusted; ++i) {
    if (const TimedAccess* const timed = times_of_picks_[i]) {
      const bool has_latency =
          timed->level != TimedLevel::kNone && timed->level != TimedLevel::kStreaming;
      picks_[i].level = timed->level;
      picks_[i].tlb = timed->tlb;
      picks_[i].latency_cycles = has_latency ? timed->line_cycles + timed->walk_cycles : 0;
    }
  }
  burst.accesses = pick_count_ != 0
                       ? std::span(picks_, pick_count_)
                       : std::span(untimed_, std::min<std::size_t>(untimed_seen_, kMaxAccesses));
  if (is_trusted) {
    const std::span<Stall> stalls = stalls_.finish(disturbance, random(UINT16_MAX));
    rehearse_scans(stalls, streams_, *environment_);
    burst.stalls = stalls;
  }
  burst.lines = log_.finish(streams_, interpreter_->instructions, is_trusted);
  for (const PickedAccess& access : burst.accesses) {
    if (access.is_store) {
      sharing_.note_store(access.address);
    }
  }
}

}  // namespace memprof::runahead
