#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "value_graph.h"

namespace memprof::types {

// An unknown multiple of each of a few numbers, summed: what indexes and loops add to an address.
class Strides {
 public:
  // Wrapped, if it is negative. Zero adds nothing.
  void add(std::uint64_t stride);
  void add(const Strides& other, std::uint64_t factor = 1);
  // Drops the multiples of `size` that are less than `limit`, and says whether there were any.
  bool absorb(std::uint64_t size, std::uint64_t limit = UINT64_MAX);

  std::span<const std::uint64_t> all() const { return std::span(strides_).first(count_); }
  bool empty() const { return count_ == 0; }
  bool has(std::uint64_t stride) const;
  bool descends() const { return descends_; }

 private:
  std::array<std::uint64_t, 6> strides_{};
  std::uint8_t count_ = 0;
  bool descends_ = false;
};

// A constant, plus strides.
struct StridedOffset {
  std::uint64_t constant = 0;
  Strides strides;
};

// Induction variable analysis. An integer is expanded into a linear sum of the nodes that it comes
// from, and each of those gives a stride: its coefficient, times whatever it is a known multiple
// of. For a phi, the nodes that lie on cycles through it are found. What those cycles add gives the
// loop's strides, and the inputs from outside them give its starting values.
class StrideFinder {
 public:
  // A phi's value is that of one of `entries`, plus the strides of the loops that it is in.
  struct Loop {
    std::vector<ValueGraph::Input> entries;
    Strides strides;
  };

  explicit StrideFinder(const ValueGraph& graph) : graph_(graph) {}

  // Of value * scale, taken as an integer.
  StridedOffset as_strided(Value value, std::uint64_t scale) const;
  const Loop& loop_of(NodeId phi);

 private:
  struct ScaledNode {
    NodeId node;
    std::uint64_t factor;
  };

  // The phis and sums that lead from a phi back to itself.
  struct Cycle {
    std::vector<ValueGraph::Input> entries;
    Strides steps;
    std::vector<std::pair<Value, std::uint64_t>> addends;  // and their scales
  };

  StridedOffset as_strided(Value value, std::uint64_t scale, int& budget) const;
  std::uint64_t collect_terms(Value value, std::uint64_t factor, std::vector<ScaledNode>& terms,
                              int& budget) const;
  StridedOffset strides_of_node(NodeId id, int& budget) const;
  Strides strides_of(const Cycle& cycle, int& budget) const;
  const Cycle& cycle_of(NodeId phi) const;
  std::vector<NodeId> nodes_on_cycles(NodeId phi) const;

  const ValueGraph& graph_;
  mutable std::unordered_map<NodeId, Cycle> cycles_;
  std::unordered_map<NodeId, Loop> loops_;
};

}  // namespace memprof::types
