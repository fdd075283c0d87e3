#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "memprof/base/memo.h"
#include "memprof/table/cube.h"
#include "memprof/views/view.h"
#include "stacks/stack_pool.h"

namespace memprof::views {

// A pool's stacks by the names of their functions, with inlined callers. Calls from two places in
// one function are one node. No output may depend on the number of a node.
class CallTree {
 public:
  struct Limits {
    std::size_t frames = 0;
    std::size_t names = 0;
  };

  // The heaviest part of the tree.
  struct Pruned {
    std::vector<std::string> names;
    std::vector<table::FlameGraph::Frame> frames;
    std::vector<std::uint32_t> frame_of_node;  // where its own weight went
  };

  CallTree(Analysis& analysis, const StackPool& pool);

  // The node of a value of the key `sym`, under those callers.
  std::uint32_t node(StackId callers, access::NameId function);
  std::size_t size() const { return nodes_.size(); }

  // `weights` are each node's own. Every frame keeps its whole weight, since what is cut from under
  // it becomes one remainder.
  Pruned prune(std::vector<std::uint64_t> weights, Limits limits) const;

 private:
  struct Node {
    std::uint32_t caller = 0;  // a lower number, but for the root
    std::uint32_t name = 0;
  };

  std::uint32_t name_id(const std::string& text);
  std::uint32_t callee(std::uint32_t caller, std::uint32_t name);

  const access::NamePool& pool_names_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::uint32_t> name_ids_;
  Memo<std::uint32_t> function_names_;
  std::vector<Node> nodes_;
  Memo<std::uint32_t> callees_;
  std::vector<std::uint32_t> node_of_stack_;
};

}  // namespace memprof::views
