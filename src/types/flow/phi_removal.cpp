#include <algorithm>

#include "memprof/base/invariant.h"
#include "value_graph.h"

namespace memprof::types {
namespace {

constexpr int kMostRounds = 32;

// A phi is redundant if all its inputs come down to one value. `same_as_` is a union-find forest
// with offsets, in which such a phi points to that value. The first stage propagates each phi's
// possible sources to a fixed point, and so sees through loops that have several entries. The
// second removes the phis that the first made trivial. Then the graph is compacted.
class PhiRemover {
 public:
  explicit PhiRemover(ValueGraph& graph) : graph_(graph), same_as_(graph.nodes.size()) {
    for (const NodeId node : graph.nodes.ids()) {
      same_as_[node] = {node};
      if (graph.nodes[node].kind == ValueNode::Kind::kPhi) {
        phis_.push_back(node);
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
  // What all the ways into a phi start from, other phis being looked through.
  struct PhiSource {
    std::optional<Value> only;
    bool are_several = false;

    bool operator==(const PhiSource&) const = default;
  };

  Value resolve(Value value) {
    Value root = value;
    while (same_as_[root.node].node != root.node) {
      root = same_as_[root.node].plus(root.offset);
    }
    same_as_[value.node] = root.plus(-value.offset);
    return root;
  }

  void remove_those_with_one_source() {
    IdVector<NodeId, PhiSource> sources(graph_.nodes.size());
    for (const NodeId node : graph_.nodes.ids()) {
      if (graph_.nodes[node].kind != ValueNode::Kind::kPhi) {
        sources[node].only = Value{node};
      }
    }
    bool changed = true;
    for (int round = 0; changed && round < kMostRounds; ++round) {
      changed = false;
      for (const NodeId phi : phis_) {
        PhiSource& source = sources[phi];
        const PhiSource before = source;
        for (const ValueGraph::Input& input : graph_.inputs_of(graph_.nodes[phi])) {
          const PhiSource other = sources[input.value.node];
          if (other.only) {
            const Value value = other.only->plus(input.value.offset);
            source.only = source.only.value_or(value);
            source.are_several |= other.are_several || source.only != value;
          }
        }
        changed |= source != before;
      }
    }
    for (const NodeId phi : phis_) {
      if (!changed && sources[phi].only && !sources[phi].are_several) {
        same_as_[phi] = *sources[phi].only;
      }
    }
  }

  // A phi of one value and itself is that value.
  bool remove_trivial() {
    std::erase_if(phis_, [&](NodeId phi) { return same_as_[phi].node != phi; });
    bool removed = false;
    for (const NodeId phi : phis_) {
      PhiSource source;
      for (const ValueGraph::Input& input : graph_.inputs_of(graph_.nodes[phi])) {
        if (const Value value = resolve(input.value); value != Value{phi}) {
          source.only = source.only.value_or(value);
          source.are_several |= source.only != value || value.node == phi;
        }
      }
      if (source.only && !source.are_several) {
        same_as_[phi] = *source.only;
        removed = true;
      }
    }
    return removed;
  }

  // Renumbers the nodes that are left, since most were phis that are now gone.
  void rewrite() {
    IdVector<NodeId, NodeId> renumbered(graph_.nodes.size());
    IdVector<NodeId, ValueNode> nodes;
    std::vector<ValueGraph::Input> inputs;
    for (const NodeId node : graph_.nodes.ids()) {
      if (same_as_[node].node == node) {
        renumbered[node] = nodes.add(graph_.nodes[node]);
        nodes.back().first_input = static_cast<std::uint32_t>(inputs.size());
        std::ranges::copy(graph_.inputs_of(graph_.nodes[node]), std::back_inserter(inputs));
      }
    }
    graph_.nodes = std::move(nodes);
    graph_.inputs = std::move(inputs);
    for_each_value([&](Value& value) {
      value = resolve(value);
      invariant(same_as_[value.node] == Value{value.node});
      value.node = renumbered[value.node];
    });
    for (NodeId& node : graph_.at_entry) {
      node = renumbered[node];
    }
    for (ValueGraph::CallSite& call : graph_.calls) {
      call.result = call.result ? std::optional(renumbered[*call.result]) : std::nullopt;
    }
  }

  template <typename Visit>
  void for_each_value(Visit visit) {
    for (ValueNode& node : graph_.nodes) {
      visit(node.first);
      visit(node.second);
    }
    std::ranges::for_each(graph_.inputs, visit, &ValueGraph::Input::value);
    for (auto& register_values : graph_.register_values) {
      std::ranges::for_each(register_values, visit, &ValueGraph::RegisterValue::value);
    }
    for (std::optional<Value>& address : graph_.accessed) {
      if (address) {
        visit(*address);
      }
    }
    for (ValueGraph::CallSite& call : graph_.calls) {
      std::ranges::for_each(call.arguments, visit);
    }
    std::ranges::for_each(graph_.stores, visit, &ValueGraph::Store::address);
    std::ranges::for_each(graph_.stores, visit, &ValueGraph::Store::value);
    std::ranges::for_each(graph_.returned, visit);
  }

  ValueGraph& graph_;
  IdVector<NodeId, Value> same_as_;
  std::vector<NodeId> phis_;
};

}  // namespace

void remove_redundant_phis(ValueGraph& graph) { PhiRemover(graph).run(); }

}  // namespace memprof::types
