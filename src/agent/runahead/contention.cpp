#include "runahead/contention.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runahead/bits.h"
#include "runahead/guarded.h"

namespace memprof::runahead {
namespace {

constexpr unsigned kMostRetimings = 6;
constexpr unsigned kSlowRetimingsNeeded = 2;
constexpr unsigned kControlTimings = 12;
constexpr unsigned kPausesBetweenRetimings = 4;
// The two threads of one core share its caches, so a line that they fight over is never slow to
// load. It keeps changing, and each access waits for the other thread's.
constexpr unsigned kChangesIfSibling = 4;
constexpr std::uint32_t kSiblingTicks = 54;
constexpr std::uint32_t kRecentMilliseconds = 24;  // two bursts, at the default rate

// A slot of RecentWrites. A page has two, so that one writer does not hide another.
struct Write {
  std::uint64_t page : 24;
  std::uint64_t thread : 16;
  std::uint64_t milliseconds : 24;
};

std::span<std::uint64_t, 2> slots_for(RecentWrites& writes, std::uint64_t address) {
  return std::span<std::uint64_t, 2>(
      &writes.slots[2 * slot_of(address / kPageBytes, std::size(writes.slots) / 2)], 2);
}

Write read_slot(const std::uint64_t& slot) {
  return __builtin_bit_cast(Write, __atomic_load_n(&slot, __ATOMIC_RELAXED));
}

bool is_recent(Write write, std::uint64_t address, std::uint32_t milliseconds) {
  // One more, since another thread's burst may have begun after this one.
  return write.page == truncate(address / kPageBytes, 3) &&
         truncate(milliseconds + 1 - write.milliseconds, 3) <= kRecentMilliseconds;
}

std::uint64_t contents_of_line(std::uint64_t address) {
  std::uint64_t hash = 0;
  for (std::uint64_t offset = 0; offset < kLineBytes; offset += sizeof hash) {
    const Guarded word = memprof_read_word(address - address % kLineBytes + offset);
    hash = hash * 31 + (word.ok ? word.value : 0);
  }
  return hash;
}

}  // namespace

std::uint32_t time_if_taken_again(std::uint64_t address, const Calibration& calibration,
                                  decltype(&time_line) retime) {
  // Another core's line comes by way of L3, and is no faster than L3's own. Beside a busy sibling
  // thread, a hit often passes the lower border of L3, and seldom its median.
  const std::uint32_t limit =
      std::clamp(calibration.levels.l3_ticks, calibration.levels.thresholds.l2_or_l3,
                 calibration.levels.thresholds.l3);
  std::uint32_t least = UINT32_MAX;
  const auto is_slow = [&] {
    const std::uint32_t ticks = retime(address, calibration.clock).value_or(0);
    least = ticks > limit ? std::min(least, ticks) : least;
    return ticks > limit;
  };
  std::uint64_t contents = contents_of_line(address);
  const auto has_changed = [&] {
    const std::uint64_t before = std::exchange(contents, contents_of_line(address));
    return before != contents;
  };
  const auto is_clock_noisy = [&] {
    for (unsigned i = 0; i < kControlTimings; ++i) {
      if (retime(reinterpret_cast<std::uint64_t>(&least), calibration.clock).value_or(0) > limit) {
        return true;
      }
    }
    return false;
  };
  if (!is_slow() && !has_changed()) {
    return 0;
  }
  // That may have been an eviction or a lone store, and one slow time among several may be noise.
  unsigned slow = 0;
  unsigned changes = 0;
  for (unsigned i = 0; i < kMostRetimings; ++i) {
    for (unsigned pause = 0; pause < kPausesBetweenRetimings * (i + 1); ++pause) {
      __builtin_ia32_pause();
    }
    slow += is_slow() ? 1U : 0U;
    changes += has_changed() ? 1U : 0U;
    if (slow == kSlowRetimingsNeeded) {
      // A spinning thread can store the same value again and again.
      return changes != 0 || !is_clock_noisy() ? least : 0;
    }
  }
  return changes >= kChangesIfSibling ? kSiblingTicks : 0;
}

WriteLog::WriteLog(const Environment& environment, const void* thread, std::uint64_t now_ticks)
    : writes_(environment.recent_writes),
      thread_(
          static_cast<std::uint16_t>(slot_of(reinterpret_cast<std::uint64_t>(thread), 1 << 16))),
      milliseconds_(static_cast<std::uint32_t>(
          now_ticks / 1000 / std::max(environment.calibration.ticks_per_microsecond, 1U))) {}

void WriteLog::note_store(std::uint64_t address) const {
  if (writes_ == nullptr) {
    return;
  }
  const Write write{.page = address / kPageBytes & 0xffffff,
                    .thread = thread_,
                    .milliseconds = milliseconds_ & 0xffffff};
  const auto slots = slots_for(*writes_, address);
  const Write first = read_slot(slots[0]);
  const bool keeps_first = first.thread != thread_ && is_recent(first, address, milliseconds_);
  __atomic_store_n(&slots[keeps_first ? 1 : 0], __builtin_bit_cast(std::uint64_t, write),
                   __ATOMIC_RELAXED);
}

bool WriteLog::was_written_elsewhere(std::uint64_t address) const {
  if (writes_ == nullptr) {
    return false;
  }
  return std::ranges::any_of(slots_for(*writes_, address), [&](const std::uint64_t& slot) {
    const Write write = read_slot(slot);
    return is_recent(write, address, milliseconds_) && write.thread != thread_;
  });
}

}  // namespace memprof::runahead
