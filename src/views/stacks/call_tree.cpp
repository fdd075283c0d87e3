#include "stacks/call_tree.h"

#include <limits>
#include <queue>
#include <ranges>
#include <tuple>

#include "stacks/code_locations.h"

namespace memprof::views {

CallTree::CallTree(Analysis& analysis, const StackPool& pool)
    : pool_names_(analysis.names()), node_of_stack_(pool.nodes().size()) {
  nodes_.push_back({0, name_id("all")});
  const CodeLocations code = locate_code(analysis, pool.places());
  std::vector<std::vector<std::uint32_t>> names_at(code.locations.size());
  for (std::size_t location = 0; location < names_at.size(); ++location) {
    for (const table::SourceLine& line : std::views::reverse(code.locations[location].lines)) {
      names_at[location].push_back(name_id(line.function));
    }
  }
  for (std::size_t id = kEmptyStack + 1; id < node_of_stack_.size(); ++id) {
    const StackPool::Node& stack = pool.nodes()[id];
    std::uint32_t node = node_of_stack_[stack.callers];
    for (const std::uint32_t name : names_at[code.location_of_place[stack.place]]) {
      node = callee(node, name);
    }
    node_of_stack_[id] = node;
  }
}

std::uint32_t CallTree::name_id(const std::string& text) {
  const auto [entry, is_new] = name_ids_.try_emplace(text.empty() ? "not known" : text,
                                                     static_cast<std::uint32_t>(names_.size()));
  if (is_new) {
    names_.push_back(entry->first);
  }
  return entry->second;
}

std::uint32_t CallTree::callee(std::uint32_t caller, std::uint32_t name) {
  return callees_.get(std::uint64_t{caller} << 32 | name, [&] {
    nodes_.push_back({caller, name});
    return static_cast<std::uint32_t>(nodes_.size() - 1);
  });
}

std::uint32_t CallTree::node(StackId callers, access::NameId function) {
  const std::uint32_t name =
      function_names_.get(function, [&] { return name_id(pool_names_[function].text); });
  return callee(node_of_stack_[callers], name);
}

// The tree grows from the root, always by the heaviest callee of the frames so far. Ties go by the
// caller's frame and then by name, so the frames are the same for any number of workers.
CallTree::Pruned CallTree::prune(std::vector<std::uint64_t> weights, Limits limits) const {
  constexpr auto kCut = std::numeric_limits<std::uint32_t>::max();
  weights.resize(nodes_.size());
  std::vector<std::vector<std::uint32_t>> callees(nodes_.size());
  for (auto node = static_cast<std::uint32_t>(nodes_.size() - 1); node > 0; --node) {
    if (weights[node] != 0) {
      weights[nodes_[node].caller] += weights[node];
      callees[nodes_[node].caller].push_back(node);
    }
  }

  Pruned pruned{.frame_of_node = std::vector(nodes_.size(), kCut)};
  std::vector<std::uint32_t>& frame_of = pruned.frame_of_node;
  const auto comes_later = [&](std::uint32_t left, std::uint32_t right) {
    return std::tie(weights[right], frame_of[nodes_[left].caller], names_[nodes_[left].name]) >
           std::tie(weights[left], frame_of[nodes_[right].caller], names_[nodes_[right].name]);
  };
  std::priority_queue waiting(comes_later, std::vector<std::uint32_t>{0});
  std::vector<std::uint32_t> kept_nodes;
  Memo<std::uint32_t> kept_names;
  while (!waiting.empty() && kept_nodes.size() < limits.frames) {
    const std::uint32_t node = waiting.top();
    waiting.pop();
    if (pruned.names.size() >= limits.names && kept_names.find(nodes_[node].name) == nullptr) {
      continue;
    }
    const std::uint32_t name = kept_names.get(nodes_[node].name, [&] {
      pruned.names.push_back(names_[nodes_[node].name]);
      return static_cast<std::uint32_t>(pruned.names.size() - 1);
    });
    frame_of[node] = static_cast<std::uint32_t>(kept_nodes.size());
    kept_nodes.push_back(node);
    pruned.frames.push_back({frame_of[nodes_[node].caller], name});
    for (const std::uint32_t callee : callees[node]) {
      waiting.push(callee);
    }
  }

  const auto remainder_name = static_cast<std::uint32_t>(pruned.names.size());
  pruned.names.emplace_back("(smaller calls)");
  for (const std::uint32_t node : kept_nodes) {
    const auto remainder = static_cast<std::uint32_t>(pruned.frames.size());
    for (const std::uint32_t callee : callees[node]) {
      if (frame_of[callee] == kCut) {
        frame_of[callee] = remainder;
        pruned.frames.resize(remainder + 1, {frame_of[node], remainder_name, true});
      }
    }
  }
  for (std::size_t node = 1; node < nodes_.size(); ++node) {
    if (frame_of[node] == kCut) {
      frame_of[node] = frame_of[nodes_[node].caller];
    }
  }
  return pruned;
}

}  // namespace memprof::views
