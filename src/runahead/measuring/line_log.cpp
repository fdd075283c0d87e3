#include "runahead/measuring/line_log.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "memprof/runahead/guarded.h"

namespace memprof::runahead {
namespace {

using abi::LineUse;

// A pointer to an object leads to any of its first bytes.
constexpr std::uint64_t kLargestPointee = 256;
constexpr unsigned kLinesSearchedForPointer = 4;
// The visit to a line that is touched this near either end of a burst may go on beyond that end.
constexpr std::uint32_t kInstructionsAtStart = 24;
constexpr std::uint32_t kInstructionsAtEnd = 64;

bool is_scan(const Streams::Run& run) {
  const bool is_slow_scan =
      run.steps == 1 && !run.follows_another && std::llabs(run.stride) <= std::int64_t{kLineBytes};
  return run.steps >= (run.is_even ? 2 : 4) || is_slow_scan;
}

// The four bytes at that distance from the first access, if the burst used them all.
std::optional<std::uint32_t> used_word(const LineUse& use, std::int64_t distance) {
  const std::uint64_t address = use.address + static_cast<std::uint64_t>(distance);
  if (address / kLineBytes != use.address / kLineBytes || address % 4 != 0 ||
      (use.used_bytes >> address % kLineBytes & 0xf) != 0xf) {
    return std::nullopt;
  }
  return static_cast<std::uint32_t>(memprof_read_word(address - address % 8).value >>
                                    address % 8 * 8);
}

// Of three lines in a chain. A link is a pointer or an index, so from one line to the next, the
// address that it leads to changes by a multiple of its own change.
bool follows_link(const LineUse& first, const LineUse& second, const LineUse& third) {
  const auto moved = static_cast<std::int64_t>(third.address - second.address);
  for (std::int64_t distance = 4 - std::int64_t{kLineBytes}; distance < std::int64_t{kLineBytes};
       distance += 4) {
    const std::optional<std::uint32_t> before = used_word(first, distance);
    const std::optional<std::uint32_t> after = used_word(second, distance);
    if (before && after && *before != *after &&
        (*after - *before == static_cast<std::uint32_t>(moved) ||
         moved % (std::int64_t{*after} - *before) == 0)) {
      return true;
    }
  }
  return false;
}

}  // namespace

// The interpreter does not follow a value through vector registers, as when a struct is copied. A
// pointer that went that way is found by looking for it.
std::uint8_t LineLog::line_that_points_to(std::uint64_t address) const {
  for (unsigned number = count_; number > count_ - std::min(count_, kLinesSearchedForPointer);
       --number) {
    const LineUse& use = uses_[number - 1];
    const std::uint64_t line = use.address - use.address % kLineBytes;
    for (unsigned offset = 0; offset < kLineBytes; offset += 8) {
      if ((use.used_bytes >> offset & 0xff) == 0xff &&
          address - memprof_read_word(line + offset).value < kLargestPointee) {
        return static_cast<std::uint8_t>(number);
      }
    }
  }
  return 0;
}

// A program may prefetch further ahead than a burst goes, so that every noted line was asked for
// before it began. A prefetch that falls between two of an instruction's lines then speaks for one.
void LineLog::mark_one_as_prefetched(std::uint64_t address) {
  const std::span uses(uses_, count_);
  if (std::ranges::any_of(uses, [&](const LineUse& use) {
        return use.address / kLineBytes == address / kLineBytes;
      })) {
    return;
  }
  for (LineUse& use : uses) {
    const auto is_beyond = [&](const LineUse& other) {
      return other.ip == use.ip && (other.address < address) != (use.address < address);
    };
    if (!use.has(LineUse::kPrefetched) && std::ranges::any_of(uses, is_beyond)) {
      use.flags |= LineUse::kPrefetched;
      return;
    }
  }
}

void LineLog::add(const FirstAccess& first, const TimedAccess& access) {
  if (count_ == kMaxLineUses) {
    return;
  }
  const std::uint32_t cycles = first.timed != nullptr ? std::max(first.timed->time.line, 1U) : 0;
  details_[count_] = {access.run, first.instruction,
                      first.source != 0 ? static_cast<std::uint8_t>(first.source / 2)
                                        : line_that_points_to(access.address)};
  uses_[count_++] = {
      .ip = first.ip,
      .address = access.address,
      .instruction = static_cast<std::uint16_t>(first.instruction),
      .cycles = static_cast<std::uint16_t>(std::min<std::uint32_t>(cycles, UINT16_MAX)),
      .flags = static_cast<std::uint8_t>(
          (first.is_store ? LineUse::kStore : 0) | (first.source % 2 != 0 ? LineUse::kHashed : 0) |
          (access.run.halves ? LineUse::kHalvesStep : 0) |
          (access.familiarity.was_prefetched ? LineUse::kPrefetched : 0))};
  numbers_[slot_of(access.address / kLineBytes, kSlots)] = static_cast<std::uint8_t>(count_);
}

// The many lines that one instruction reaches from one source, as from the base of an array, do not
// wait for each other.
void LineLog::link_to_source(unsigned index) {
  LineUse& use = uses_[index];
  const std::uint8_t source = details_[index].source;
  if (source == 0 || uses_[source - 1].has(LineUse::kInScan)) {
    return;
  }
  for (unsigned other = source; other < count_; ++other) {
    if (other != index && details_[other].source == source && uses_[other].ip == use.ip) {
      return;
    }
  }
  use.depth = static_cast<std::uint8_t>(uses_[source - 1].depth + 1);
  for (unsigned number = source; number != 0; number = details_[number - 1].source) {
    if (uses_[number - 1].ip == use.ip) {
      use.flags |= LineUse::kFeedsItself;
    } else if (uses_[number - 1].has(LineUse::kHashed)) {
      break;  // A look-up lies between, so this is no walk from node to node.
    }
  }
}

bool LineLog::is_steered(unsigned index) const {
  const unsigned second = details_[index].source;
  const unsigned first = second != 0 ? details_[second - 1].source : 0;
  const LineUse& use = uses_[index];
  return first != 0 && uses_[first - 1].ip == use.ip && uses_[second - 1].ip == use.ip &&
         !follows_link(uses_[first - 1], uses_[second - 1], use);
}

bool LineLog::is_whole(unsigned index, const Streams::Run& run, std::uint32_t instructions) const {
  const LineUse& use = uses_[index];
  const std::uint64_t line = use.address / kLineBytes;
  const bool ends_a_fine_scan = use.has(LineUse::kInScan) &&
                                std::llabs(run.stride) < std::int64_t{kLineBytes} &&
                                (run.first / kLineBytes == line || run.last / kLineBytes == line);
  return use.instruction >= kInstructionsAtStart && !ends_a_fine_scan &&
         details_[index].last_instruction + kInstructionsAtEnd <= instructions;
}

std::span<const LineUse> LineLog::finish(const Streams& streams, std::uint32_t instructions,
                                         bool has_times) {
  for (const std::uint64_t address : std::span(prefetches_, prefetch_count_)) {
    mark_one_as_prefetched(address);
  }
  for (unsigned index = 0; index < count_; ++index) {
    LineUse& use = uses_[index];
    const Streams::Run& at_first = details_[index].run;
    // A jump to a new object is no part of the scan that may follow within it.
    const Streams::Run grown = streams.latest(at_first);
    const Streams::Run& run = grown.first == at_first.first ? grown : at_first;
    use.step =
        static_cast<std::int32_t>(std::clamp<std::int64_t>(run.stride, -INT32_MAX, INT32_MAX));
    if (is_scan(run)) {
      use.flags |= LineUse::kInScan;
    }
    if (is_whole(index, run, instructions)) {
      use.flags |= LineUse::kWhole;
    }
    use.cycles = has_times ? use.cycles : 0;
    link_to_source(index);
    if (use.has(LineUse::kFeedsItself) && is_steered(index)) {
      use.flags |= LineUse::kSteered;
    }
  }
  return {uses_, count_};
}

}  // namespace memprof::runahead
