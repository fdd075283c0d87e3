#include "stacks/stack_pool.h"

#include <algorithm>
#include <utility>

namespace memprof::views {
namespace {

std::uint64_t node_key(StackPool::Node node) {
  return std::uint64_t{node.callers} << 32 | node.place;
}

}  // namespace

std::uint32_t StackPool::place_id(const access::CodePlace& place) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] =
      place_ids_.try_emplace(place, static_cast<std::uint32_t>(places_.size()));
  if (is_new) {
    places_.push_back(place);
  }
  return entry->second;
}

StackId StackPool::stack_id(Node node) {
  const std::scoped_lock lock(mutex_);
  return stack_ids_.get(node_key(node), [&] {
    nodes_.push_back(node);
    return static_cast<StackId>(nodes_.size() - 1);
  });
}

// Shallow stacks come first, so a stack's callers are ranked before it is.
std::vector<std::uint32_t> StackPool::ranks(std::span<const std::uint32_t> place_ranks) const {
  std::vector<std::size_t> depths(nodes_.size());
  std::vector<std::vector<std::uint32_t>> by_depth(1);
  for (std::uint32_t id = kEmptyStack + 1; id < nodes_.size(); ++id) {
    depths[id] = depths[nodes_[id].callers] + 1;
    by_depth.resize(std::max(by_depth.size(), depths[id] + 1));
    by_depth[depths[id]].push_back(id);
  }
  std::vector<std::uint32_t> ranks(nodes_.size());
  std::uint32_t last_rank = 0;
  for (std::vector<std::uint32_t>& stacks : by_depth) {
    std::ranges::sort(stacks, {}, [&](std::uint32_t id) { return std::pair(ranks[nodes_[id].callers], place_ranks[nodes_[id].place]);
    });
    for (const std::uint32_t id : stacks) {
      ranks[id] = ++last_rank;
    }
  }
  return ranks;
}

StackId StackReader::stack_of(access::Resolver& resolver, const access::Access& access) {
  resolver.stack(access, frames_);
  StackId stack = kEmptyStack;
  for (std::size_t depth = with_callers_ ? frames_.size() : 1; depth > 0; --depth) {
    const access::CodePlace& frame = frames_[depth - 1];
    auto known = place_ids_.find(frame);
    if (known == place_ids_.end()) {
      known = place_ids_.emplace(frame, pool_->place_id(frame)).first;
    }
    const StackPool::Node node{stack, known->second};
    stack = stack_ids_.get(node_key(node), [&] { return pool_->stack_id(node); });
  }
  return stack;
}

}  // namespace memprof::views
