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
struct Spread {
  std::uint64_t constant = 0;
  Strides strides;
};

// The arithmetic that leads to a graph's integers, and round its loops.
class StrideFinder {
 public:
  // A merge's value is that of one of `entries`, plus the strides of the loops that it is in.
  struct Loop {
    std::vector<ValueGraph::Input> entries;
    Strides strides;
  };

  explicit StrideFinder(const ValueGraph& graph) : graph_(graph) {}

  // Of value * scale, taken as an integer.
  Spread spread_of(Value value, std::uint64_t scale) const;
  const Loop& loop_of(NodeId merge);

 private:
  struct Term {
    NodeId node;
    std::uint64_t factor;
  };

  // The merges and sums that lead from a merge back to itself.
  struct Cycle {
    std::vector<ValueGraph::Input> entries;
    Strides steps;
    std::vector<std::pair<Value, std::uint64_t>> addends;  // and their scales
  };

  Spread spread_of(Value value, std::uint64_t scale, int& budget) const;
  std::uint64_t collect_terms(Value value, std::uint64_t factor, std::vector<Term>& terms,
                              int& budget) const;
  Spread spread_of_term(NodeId id, int& budget) const;
  Strides strides_of(const Cycle& cycle, int& budget) const;
  const Cycle& cycle_of(NodeId merge) const;
  std::vector<NodeId> nodes_on_cycles(NodeId merge) const;

  const ValueGraph& graph_;
  mutable std::unordered_map<NodeId, Cycle> cycles_;
  std::unordered_map<NodeId, Loop> loops_;
};

}  // namespace memprof::types
