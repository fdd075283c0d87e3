#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// Two collections of address ranges, of fixed size, for any thread and any signal handler. When
// either is full or unsure, it errs towards saying that it holds an address.
namespace memprof::agent::probing {

// The latest ranges, in the order in which they were added.
class RangeLog {
 public:
  void add(std::uintptr_t start, std::size_t bytes) {
    Range& range = ranges_[begun_++ % ranges_.size()];
    range.start = start;
    range.bytes = bytes;
    ++finished_;
  }

  std::uint64_t count() const { return begun_; }

  bool touched_since(std::uint64_t earlier_count, std::uintptr_t address) const {
    const std::uint64_t finished = finished_;
    if (finished - earlier_count > ranges_.size()) {
      return true;
    }
    for (std::uint64_t index = earlier_count; index < finished; ++index) {
      const Range& range = ranges_[index % ranges_.size()];
      if (address - range.start < range.bytes) {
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

// Every range that was ever added. The last place grows to span all that have no other.
class RangeSet {
 public:
  void add(std::uintptr_t start, std::size_t bytes) {
    const std::size_t index = count_++;
    Range& range = ranges_[index < ranges_.size() ? index : ranges_.size() - 1];
    raise_to(range.complement_of_start, ~start);
    raise_to(range.end, start + bytes);
  }

  bool contains(std::uintptr_t address) const {
    for (std::size_t index = 0; index < count_ && index < ranges_.size(); ++index) {
      if (address >= ~ranges_[index].complement_of_start && address < ranges_[index].end) {
        return true;
      }
    }
    return false;
  }

 private:
  struct Range {
    std::atomic<std::uintptr_t> complement_of_start = 0;
    std::atomic<std::uintptr_t> end = 0;
  };

  static void raise_to(std::atomic<std::uintptr_t>& bound, std::uintptr_t value) {
    for (std::uintptr_t seen = bound; seen < value && !bound.compare_exchange_weak(seen, value);) {
    }
  }

  std::array<Range, 16> ranges_;
  std::atomic<std::size_t> count_ = 0;
};

}  // namespace memprof::agent::probing
