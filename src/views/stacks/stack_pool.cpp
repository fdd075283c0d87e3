#include "stacks/stack_pool.h"

#include <algorithm>
#include <utility>

#include "memprof/types/type.h"

namespace memprof::views {
namespace {

// Places and stacks are told apart by 64 bits of hash, as types are.
std::uint64_t stack_key(StackId callers, const access::CodePlace& place) {
  using types::hash_with;
  const std::uint64_t names = std::uint64_t{place.dso} << 32 | place.hint;
  const std::uint64_t module = place.module != nullptr ? place.module->index() + 1 : 0;
  return hash_with(hash_with(0, module << 32 | callers), names + mix(place.shift)) + place.address;
}

}  // namespace

StackId StackPool::stack_id(StackId callers, const access::CodePlace& place) {
  const std::scoped_lock lock(mutex_);
  const std::uint32_t place_id = place_ids_.get(stack_key(kEmptyStack, place), [&] {
    places_.push_back(place);
    return static_cast<std::uint32_t>(places_.size() - 1);
  });
  return stack_ids_.get(std::uint64_t{callers} << 32 | place_id, [&] {
    nodes_.push_back({callers, place_id});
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
    std::ranges::sort(stacks, {}, [&](std::uint32_t id) {
      return std::pair(ranks[nodes_[id].callers], place_ranks[nodes_[id].place]);
    });
    for (const std::uint32_t id : stacks) {
      ranks[id] = ++last_rank;
    }
  }
  return ranks;
}

StackId StackReader::stack_id(StackId callers, const access::CodePlace& place) {
  return stack_ids_.get(stack_key(callers, place), [&] { return pool_->stack_id(callers, place); });
}

StackId StackReader::callers_of(access::Resolver& resolver, const access::Access& access) {
  StackId callers = kEmptyStack;
  if (!with_callers_ || !access.has_stack()) {
    return callers;
  }
  resolver.stack(access, frames_);
  for (std::size_t depth = frames_.size() - 1; depth > 0; --depth) {
    callers = stack_id(callers, frames_[depth]);
  }
  return callers;
}

// The sampled places are the most varied, so they are looked up together, and their misses overlap.
void StackReader::read(access::Resolver& resolver, access::Batch batch,
                       std::span<std::uint64_t> out) {
  std::array<StackId, access::kBatchSize> callers;
  std::array<std::uint64_t, access::kBatchSize> keys;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    callers[index] = callers_of(resolver, batch[index]);
    keys[index] = stack_key(callers[index], resolver.sampled_place(batch[index]));
    stack_ids_.prefetch(keys[index]);
  }
  for (std::size_t index = 0; index < batch.size(); ++index) {
    out[index] = stack_ids_.get(keys[index], [&] {
      return pool_->stack_id(callers[index], resolver.sampled_place(batch[index]));
    });
  }
}

}  // namespace memprof::views
