#include <algorithm>

#include "value_graph.h"

namespace memprof::types {
namespace {

constexpr int kMostRounds = 32;

class MergeRemover {
 public:
  explicit MergeRemover(ValueGraph& graph) : graph_(graph), same_as_(graph.nodes.size()) {
    for (NodeId node = 0; node < graph.nodes.size(); ++node) {
      same_as_[node] = {node};
      if (graph.nodes[node].kind == Node::Kind::kMerge) {
        merges_.push_back(node);
      }
    }
  }

  void run() {
    remove_those_with_one_source();
    for (int round = 0; round < kMostRounds && remove_trivial(); ++round) {
    }
    rewrite();
  }

 private:
  // What all the ways into a merge start from, other merges being looked through.
  struct Source {
    std::optional<Value> only;
    bool are_several = false;

    bool operator==(const Source&) const = default;
  };

  Value resolve(Value value) {
    Value root = value;
    while (same_as_[root.node].node != root.node) {
      root = same_as_[root.node].plus(root.offset);
    }
    same_as_[value.node] = root.plus(-value.offset);
    return root;
  }

  // This sees through loops that have several entries, which remove_trivial() cannot.
  void remove_those_with_one_source() {
    std::vector<Source> sources(graph_.nodes.size());
    for (NodeId node = 0; node < graph_.nodes.size(); ++node) {
      if (graph_.nodes[node].kind != Node::Kind::kMerge) {
        sources[node].only = Value{node};
      }
    }
    bool changed = true;
    for (int round = 0; changed && round < kMostRounds; ++round) {
      changed = false;
      for (const NodeId merge : merges_) {
        Source& source = sources[merge];
        const Source before = source;
        for (const ValueGraph::Input& input : graph_.inputs_of(graph_.nodes[merge])) {
          const Source other = sources[input.value.node];
          if (other.only) {
            const Value value = other.only->plus(input.value.offset);
            source.only = source.only.value_or(value);
            source.are_several |= other.are_several || source.only != value;
          }
        }
        changed |= source != before;
      }
    }
    for (const NodeId merge : merges_) {
      if (!changed && sources[merge].only && !sources[merge].are_several) {
        same_as_[merge] = *sources[merge].only;
      }
    }
  }

  // A merge of one value and itself is that value.
  bool remove_trivial() {
    std::erase_if(merges_, [&](NodeId merge) { return same_as_[merge].node != merge; });
    bool removed = false;
    for (const NodeId merge : merges_) {
      Source source;
      for (const ValueGraph::Input& input : graph_.inputs_of(graph_.nodes[merge])) {
        if (const Value value = resolve(input.value); value != Value{merge}) {
          source.only = source.only.value_or(value);
          source.are_several |= source.only != value || value.node == merge;
        }
      }
      if (source.only && !source.are_several) {
        same_as_[merge] = *source.only;
        removed = true;
      }
    }
    return removed;
  }

  // Renumbers the nodes that are left, since most were merges that are now gone.
  void rewrite() {
    std::vector<NodeId> renumbered(graph_.nodes.size());
    std::vector<Node> nodes;
    std::vector<ValueGraph::Input> inputs;
    for (NodeId node = 0; node < graph_.nodes.size(); ++node) {
      if (same_as_[node].node == node) {
        renumbered[node] = static_cast<NodeId>(nodes.size());
        nodes.push_back(graph_.nodes[node]);
        nodes.back().first_input = static_cast<std::uint32_t>(inputs.size());
        std::ranges::copy(graph_.inputs_of(graph_.nodes[node]), std::back_inserter(inputs));
      }
    }
    graph_.nodes = std::move(nodes);
    graph_.inputs = std::move(inputs);
    for_each_value([&](Value& value) {
      value = resolve(value);
      value.node = renumbered[value.node];
    });
    for (NodeId& node : graph_.at_entry) {
      node = renumbered[node];
    }
    for (ValueGraph::Call& call : graph_.calls) {
      call.result = call.result ? std::optional(renumbered[*call.result]) : std::nullopt;
    }
  }

  template <typename Visit>
  void for_each_value(Visit visit) {
    for (Node& node : graph_.nodes) {
      visit(node.first);
      visit(node.second);
    }
    std::ranges::for_each(graph_.inputs, visit, &ValueGraph::Input::value);
    for (auto& holdings : graph_.holdings) {
      std::ranges::for_each(holdings, visit, &ValueGraph::Holding::value);
    }
    for (std::optional<Value>& address : graph_.accessed) {
      if (address) {
        visit(*address);
      }
    }
    for (ValueGraph::Call& call : graph_.calls) {
      std::ranges::for_each(call.arguments, visit);
    }
    std::ranges::for_each(graph_.stores, visit, &ValueGraph::Store::address);
    std::ranges::for_each(graph_.stores, visit, &ValueGraph::Store::value);
    std::ranges::for_each(graph_.returned, visit);
  }

  ValueGraph& graph_;
  std::vector<Value> same_as_;
  std::vector<NodeId> merges_;
};

}  // namespace

void remove_needless_merges(ValueGraph& graph) { MergeRemover(graph).run(); }

}  // namespace memprof::types
