#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace memprof::agent::probing {

// The latest ranges of addresses, in the order in which they were added, for any thread and any
// signal handler. When it is full or unsure, it errs towards saying that it holds an address.
class RangeLog {
 public:
  void add(std::uintptr_t start, std::size_t bytes) {
    Range& range = ranges_[begun_++ % ranges_.size()];
    range.start = start;
    range.bytes = bytes;
    ++finished_;
  }

  std::uint64_t count() const { return begun_; }

  bool touched_since(std::uint64_t earlier_count, std::uintptr_t address,
                     std::size_t bytes = 1) const {
    const std::uint64_t finished = finished_;
    if (finished - earlier_count > ranges_.size()) {
      return true;
    }
    for (std::uint64_t index = earlier_count; index < finished; ++index) {
      const Range& range = ranges_[index % ranges_.size()];
      if (address - range.start < range.bytes || range.start - address < bytes) {
        return true;
      }
    }
    return begun_ != finished;
  }

  // In the child of a fork, where a thread that was adding will never finish.
  void settle() {
    if (begun_ != finished_) {
      finished_ = begun_ += ranges_.size() + 1;
    }
  }

 private:
  struct Range {
    std::atomic<std::uintptr_t> start = 0;
    std::atomic<std::size_t> bytes = 0;
  };

  std::array<Range, 64> ranges_;
  std::atomic<std::uint64_t> begun_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;
};

}  // namespace memprof::agent::probing
