#include "runahead/measuring/contention.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "memprof/runahead/guarded.h"
#include "runahead/interpreter/bits.h"

namespace memprof::runahead {
namespace {

constexpr unsigned kMostRetimings = 6;
constexpr unsigned kSlowRetimingsNeeded = 2;
constexpr unsigned kControlTimings = 12;
constexpr unsigned kPausesBetweenRetimings = 4;
constexpr unsigned kChangesIfSibling = 4;
constexpr std::uint32_t kRecentMilliseconds = 24;  // two bursts, at the default rate

struct AccessStamp {
  std::uint64_t place : 24;  // a page or a line
  std::uint64_t thread : 16;
  std::uint64_t milliseconds : 24;
};

// A page has two, so that one writer does not hide another.
std::span<std::uint64_t, 2> slots_of_page(RecentSharing& sharing, std::uint64_t page) {
  auto& slots = sharing.written_pages;
  return std::span<std::uint64_t, 2>(&slots[2 * slot_of(page, std::size(slots) / 2)], 2);
}

auto& slot_of_line(RecentSharing& sharing, std::uint64_t line) {
  return sharing.read_lines[slot_of(line, std::size(sharing.read_lines))];
}

// Whether the slot holds another thread's recent access to the same place as ours.
bool is_recent_elsewhere(const std::uint64_t& slot, std::uint64_t our_stamp) {
  const auto theirs = __builtin_bit_cast(AccessStamp, __atomic_load_n(&slot, __ATOMIC_RELAXED));
  const auto ours = __builtin_bit_cast(AccessStamp, our_stamp);
  // One more, since another thread's burst may have begun after this one.
  const std::uint64_t age = std::uint64_t{ours.milliseconds} + 1 - theirs.milliseconds;
  return theirs.place == ours.place && theirs.thread != ours.thread &&
         truncate(age, 3) <= kRecentMilliseconds;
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

LineContention watch_line(std::uint64_t address, const Calibration& calibration,
                          decltype(&time_line) retime) {
  // Another core's line comes by way of L3, and is no faster than L3's own. Beside a busy sibling
  // thread, a hit often passes the lower border of L3, and seldom its median.
  const std::uint32_t limit =
      std::clamp(calibration.levels.l3_cycles, calibration.levels.thresholds.l2_or_l3,
                 calibration.levels.thresholds.l3);
  std::uint32_t least = UINT32_MAX;
  const auto is_slow = [&] {
    const std::uint32_t cycles = retime(address, calibration.clock).value_or(0);
    least = cycles > limit ? std::min(least, cycles) : least;
    return cycles > limit;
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
    return {};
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
      return {.cycles = changes != 0 || !is_clock_noisy() ? least : 0};
    }
  }
  return changes >= kChangesIfSibling ? LineContention{kSiblingCycles, true} : LineContention{};
}

SharingLog::SharingLog(const Environment& environment, const void* thread, std::uint64_t now_cycles)
    : sharing_(environment.recent_sharing),
      thread_(
          static_cast<std::uint16_t>(slot_of(reinterpret_cast<std::uint64_t>(thread), 1 << 16))),
      milliseconds_(static_cast<std::uint32_t>(
          now_cycles / 1000 / std::max(environment.calibration.cycles_per_microsecond, 1U))) {}

std::uint64_t SharingLog::stamp_of(std::uint64_t place) const {
  const AccessStamp stamp{
      .place = place & 0xffffff, .thread = thread_, .milliseconds = milliseconds_ & 0xffffff};
  return __builtin_bit_cast(std::uint64_t, stamp);
}

void SharingLog::note_store(std::uint64_t address) const {
  if (sharing_ != nullptr) {
    const std::uint64_t ours = stamp_of(address / kPageBytes);
    const auto slots = slots_of_page(*sharing_, address / kPageBytes);
    __atomic_store_n(&slots[is_recent_elsewhere(slots[0], ours) ? 1 : 0], ours, __ATOMIC_RELAXED);
  }
}

bool SharingLog::was_written_elsewhere(std::uint64_t address) const {
  const std::uint64_t page = address / kPageBytes;
  return sharing_ != nullptr &&
         std::ranges::any_of(slots_of_page(*sharing_, page), [&](const std::uint64_t& slot) {
           return is_recent_elsewhere(slot, stamp_of(page));
         });
}

void SharingLog::note_reader(std::uint64_t address, Reader reader) const {
  if (sharing_ != nullptr) {
    auto& slot = slot_of_line(*sharing_, address / kLineBytes);
    __atomic_store_n(&slot.reader, __builtin_bit_cast(std::uint64_t, reader), __ATOMIC_RELAXED);
    __atomic_store_n(&slot.seen, stamp_of(address / kLineBytes), __ATOMIC_RELAXED);
  }
}

std::optional<Reader> SharingLog::reader_elsewhere(std::uint64_t address) const {
  if (sharing_ == nullptr) {
    return std::nullopt;
  }
  const auto& slot = slot_of_line(*sharing_, address / kLineBytes);
  if (!is_recent_elsewhere(slot.seen, stamp_of(address / kLineBytes))) {
    return std::nullopt;
  }
  return __builtin_bit_cast(Reader, __atomic_load_n(&slot.reader, __ATOMIC_RELAXED));
}

}  // namespace memprof::runahead
