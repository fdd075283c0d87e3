#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "memprof/access/resolver.h"
#include "memprof/base/memo.h"

namespace memprof::views {

// Equal stacks have equal ids. Workers race for them, so no output may depend on an id's value.
enum StackId : std::uint32_t { kEmptyStack };

// All stacks as one tree, so that a deep stack costs only what it does not share with others.
class StackPool {
 public:
  struct Node {
    StackId callers = kEmptyStack;
    std::uint32_t place = 0;
  };

  // The stack that has `place` under `callers`. Threads may call it at once.
  StackId stack_id(StackId callers, const access::CodePlace& place);

  std::span<const access::CodePlace> places() const { return places_; }
  // By StackId. A stack's callers have a lower one.
  std::span<const Node> nodes() const { return nodes_; }
  // By StackId, a place in an order that depends only on `place_ranks`.
  std::vector<std::uint32_t> ranks(std::span<const std::uint32_t> place_ranks) const;

 private:
  std::mutex mutex_;
  std::vector<access::CodePlace> places_;
  Memo<std::uint32_t> place_ids_;
  std::vector<Node> nodes_{Node{}};
  Memo<StackId> stack_ids_;
};

// One worker's way into the pool, which takes its lock only for what this worker has not seen.
class StackReader {
 public:
  StackReader(StackPool& pool, bool with_callers) : pool_(&pool), with_callers_(with_callers) {}

  // Fills `out` with a StackId for each access.
  void read(access::Resolver& resolver, access::Batch batch, std::span<std::uint64_t> out);
  // The same stack without the sampled instruction.
  StackId callers_of(access::Resolver& resolver, const access::Access& access);

 private:
  StackId stack_id(StackId callers, const access::CodePlace& place);

  StackPool* pool_;
  bool with_callers_;
  std::vector<access::CodePlace> frames_;

  Memo<StackId> stack_ids_;
};

}  // namespace memprof::views
