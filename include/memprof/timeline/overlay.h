#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace memprof::timeline {

inline constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

// Both ends are included, so that a range can be everything.
struct Range {
  std::uint64_t first = 0;
  std::uint64_t last = std::numeric_limits<std::uint64_t>::max();

  // It ends before it starts, and widening it gives the other range.
  static constexpr Range inverted() { return {std::numeric_limits<std::uint64_t>::max(), 0}; }

  bool contains(std::uint64_t value) const { return value - first <= last - first; }
  void narrow_to(Range other) {
    *this = {std::max(first, other.first), std::min(last, other.last)};
  }
  void widen_to(Range other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
};

struct Found {
  std::uint32_t index = kNone;
  // The answer, even if it is "nothing", is the same throughout these.
  Range addresses;
  Range times;
};

// Address ranges laid one over another, each with a number higher than all before it. Says which
// was on top at an address before a given one was laid. The kernel reports no munmap, so this is
// all that is known of an address space. It is a segment tree: a range is listed in O(log n)
// nodes, however many older ones it covers.
class Overlay {
 public:
  struct Layer {
    std::uint64_t start;
    std::uint64_t end;
    std::uint32_t number;
  };

  struct Top {
    std::uint32_t number = kNone;
    std::uint32_t next = kNone;  // the layer that covers the address next
    Range addresses;
  };

  Overlay() = default;
  explicit Overlay(std::span<const Layer> layers);

  // Among the layers numbered below `end_number`.
  Top top(std::uint64_t address, std::uint32_t end_number) const;

 private:
  template <typename Visit>
  void for_each_node(const Layer& layer, Visit visit) const;

  std::vector<std::uint64_t> edges_;  // leaf i is from edges_[i] to edges_[i + 1]
  // Node n lists numbers_[list_starts_[n]] up to numbers_[list_starts_[n + 1]], ascending.
  std::vector<std::size_t> list_starts_;
  std::vector<std::uint32_t> numbers_;
};

}  // namespace memprof::timeline
