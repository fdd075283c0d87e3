#pragma once

#include <cstdint>
#include <span>

#include "memprof/abi/line_use.h"
#include "memprof/runahead/runahead.h"
#include "runahead/interpreter/bits.h"
#include "runahead/measuring/streams.h"
#include "runahead/measuring/timed_accesses.h"

namespace memprof::runahead {

// The first lines of a burst that do not recur, in the order in which the thread comes to them:
// which of their bytes it uses, and where their addresses came from. It starts as zeros.
//
// A line has a number from 1 on, which the interpreter passes along with every value that is worked
// out from its bytes. Zero stands for no line.
class LineLog {
 public:
  struct FirstAccess {
    std::uint64_t ip;
    std::uint32_t instruction;
    std::uint8_t source;  // Interpreter::source_of_address
    bool is_store;
    const TimedAccess* timed;  // may be null
  };

  void begin() { count_ = prefetch_count_ = 0; }
  void add(const FirstAccess& first, const TimedAccess& access);
  void note_prefetch(std::uint64_t address) {
    if (prefetch_count_ < kMaxLineUses) {
      prefetches_[prefetch_count_++] = address;
    }
  }

  // For every access, after add(). Gives the number of the line that it starts in.
  std::uint8_t touch(std::uint64_t address, unsigned size, std::uint32_t instruction) {
    const auto offset = static_cast<unsigned>(address % kLineBytes);
    if (offset + size > kLineBytes) [[unlikely]] {
      mark(address + kLineBytes, low_bits(offset + size - unsigned{kLineBytes}), instruction);
    }
    return mark(address, low_bits(size) << offset, instruction);
  }

  // `instructions` is the length of the burst.
  std::span<const abi::LineUse> finish(const Streams& streams, std::uint32_t instructions,
                                       bool has_times);

 private:
  static constexpr unsigned kSlots = 1024;

  struct Detail {
    Streams::Run run;
    std::uint32_t last_instruction;
    std::uint8_t source;
  };

  std::uint8_t mark(std::uint64_t address, std::uint64_t bytes, std::uint32_t instruction) {
    const std::uint8_t number = numbers_[slot_of(address / kLineBytes, kSlots)];
    if (number == 0 || number > count_ ||
        uses_[number - 1].address / kLineBytes != address / kLineBytes) {
      return 0;
    }
    uses_[number - 1].used_bytes |= bytes;
    details_[number - 1].last_instruction = instruction;
    return number;
  }

  std::uint8_t line_that_points_to(std::uint64_t address) const;
  void mark_one_as_prefetched(std::uint64_t address);
  void link_to_source(unsigned index);
  bool is_steered(unsigned index) const;
  bool is_whole(unsigned index, const Streams::Run& run, std::uint32_t instructions) const;

  unsigned count_;
  unsigned prefetch_count_;
  std::uint64_t prefetches_[kMaxLineUses];
  abi::LineUse uses_[kMaxLineUses];
  Detail details_[kMaxLineUses];
  std::uint8_t numbers_[kSlots];  // Entries of earlier bursts stay, and fail the check.
};

}  // namespace memprof::runahead
