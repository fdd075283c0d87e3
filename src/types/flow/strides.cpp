#include "strides.h"

#include <algorithm>
#include <numeric>

namespace memprof::types {
namespace {

using Kind = ValueNode::Kind;

constexpr int kMostTermsVisited = 96;
constexpr std::size_t kMostNodesBehindPhi = 512;

bool is_negative(std::uint64_t wrapped) { return static_cast<std::int64_t>(wrapped) < 0; }
std::uint64_t magnitude(std::uint64_t wrapped) { return is_negative(wrapped) ? -wrapped : wrapped; }

std::uint64_t common_factor(const StridedOffset& strided) {
  std::uint64_t factor = magnitude(strided.constant);
  for (const std::uint64_t stride : strided.strides.all()) {
    factor = std::gcd(factor, stride);
  }
  return factor;
}

// The values that a node may be a pointer's step away from.
template <typename Visit>
void for_each_origin(const ValueGraph& graph, const ValueNode& node, Visit visit) {
  if (node.kind == Kind::kSum) {
    visit(node.first);
  }
  if (node.kind == Kind::kReload || (node.kind == Kind::kSum && node.scale == 1)) {
    visit(node.second);
  }
  for (const ValueGraph::Input& input : graph.inputs_of(node)) {
    visit(input.value);
  }
}

}  // namespace

void Strides::add(std::uint64_t stride) {
  descends_ |= is_negative(stride);
  stride = magnitude(stride);
  if (stride == 0 || has(stride)) {
    return;
  }
  if (count_ < strides_.size()) {
    strides_[count_++] = stride;
  } else {
    strides_.back() = std::gcd(strides_.back(), stride);
  }
}

void Strides::add(const Strides& other, std::uint64_t factor) {
  for (const std::uint64_t stride : other.all()) {
    add(stride * (other.descends_ ? -factor : factor));
  }
}

bool Strides::absorb(std::uint64_t size, std::uint64_t limit) {
  auto* const end = strides_.data() + count_;
  auto* const kept = std::remove_if(strides_.data(), end, [&](std::uint64_t stride) {
    return size != 0 && stride % size == 0 && stride < limit;
  });
  count_ = static_cast<std::uint8_t>(kept - strides_.data());
  return kept != end;
}

bool Strides::has(std::uint64_t stride) const {
  return std::ranges::find(all(), stride) != all().end();
}

StridedOffset StrideFinder::as_strided(Value value, std::uint64_t scale) const {
  int budget = kMostTermsVisited;
  return as_strided(value, scale, budget);
}

// Terms are gathered first, since compilers make 24 * i out of (i + 2 * i) * 8.
StridedOffset StrideFinder::as_strided(Value value, std::uint64_t scale, int& budget) const {
  std::vector<ScaledNode> terms;
  StridedOffset strided{collect_terms(value, scale, terms, budget)};
  for (const ScaledNode& term : terms) {
    const StridedOffset own = strides_of_node(term.node, budget);
    strided.constant += own.constant * term.factor;
    strided.strides.add(own.strides, term.factor);
  }
  return strided;
}

// Gives the constant part.
std::uint64_t StrideFinder::collect_terms(Value value, std::uint64_t factor,
                                          std::vector<ScaledNode>& terms, int& budget) const {
  const ValueNode& node = graph_.nodes[value.node];
  const std::uint64_t constant = value.offset * factor;
  if (node.kind == Kind::kZero) {
    return constant;
  }
  if (--budget > 0) {
    if (node.kind == Kind::kSum) {
      const std::uint64_t first = collect_terms(node.first, factor, terms, budget);
      return constant + first + collect_terms(node.second, factor * node.scale, terms, budget);
    }
    if (node.kind == Kind::kReload) {
      return constant + collect_terms(node.second, factor, terms, budget);
    }
    if (node.kind == Kind::kProduct && node.second.node == ValueGraph::kZero) {
      return constant + collect_terms(node.first, factor * node.second.offset, terms, budget);
    }
  }
  if (const auto same = std::ranges::find(terms, value.node, &ScaledNode::node);
      same != terms.end()) {
    same->factor += factor;
  } else {
    terms.push_back({value.node, factor});
  }
  return constant;
}

StridedOffset StrideFinder::strides_of_node(NodeId id, int& budget) const {
  const ValueNode& node = graph_.nodes[id];
  StridedOffset strided;
  if (node.kind == Kind::kMultiple) {
    strided.strides.add(magnitude(node.scale));
  } else if (node.kind == Kind::kProduct && budget > 0) {
    const std::uint64_t first = common_factor(as_strided(node.first, 1, budget));
    strided.strides.add(first * common_factor(as_strided(node.second, 1, budget)));
  } else if (node.kind == Kind::kPhi && budget > 0 && !cycle_of(id).entries.empty()) {
    const Cycle& cycle = cycle_of(id);
    strided.strides = strides_of(cycle, budget);
    std::optional<std::uint64_t> least;
    for (const ValueGraph::Input& entry : cycle.entries) {
      const StridedOffset own = as_strided(entry.value, 1, budget);
      strided.strides.add(own.strides);
      strided.strides.add(magnitude(own.constant - least.value_or(own.constant)));
      least = least && is_negative(*least - own.constant) ? *least : own.constant;
    }
    strided.constant = *least;
  } else {
    strided.strides.add(1);
  }
  return strided;
}

Strides StrideFinder::strides_of(const Cycle& cycle, int& budget) const {
  Strides strides = cycle.steps;
  for (const auto& [value, scale] : cycle.addends) {
    const StridedOffset strided = as_strided(value, scale, budget);
    strides.add(strided.constant);
    strides.add(strided.strides);
  }
  return strides;
}

const StrideFinder::Loop& StrideFinder::loop_of(NodeId phi) {
  const auto [entry, is_new] = loops_.try_emplace(phi);
  if (is_new) {
    int budget = kMostTermsVisited;
    entry->second = {cycle_of(phi).entries, strides_of(cycle_of(phi), budget)};
  }
  return entry->second;
}

// Sorted, with the phi itself among them. Empty if there is too much to search.
std::vector<NodeId> StrideFinder::nodes_on_cycles(NodeId phi) const {
  std::unordered_map<NodeId, std::vector<NodeId>> users{{phi, {}}};
  std::vector<NodeId> pending{phi};
  while (!pending.empty()) {
    const NodeId user = pending.back();
    pending.pop_back();
    for_each_origin(graph_, graph_.nodes[user], [&](Value origin) {
      const auto [entry, is_new] = users.try_emplace(origin.node);
      entry->second.push_back(user);
      if (is_new) {
        pending.push_back(origin.node);
      }
    });
    if (users.size() > kMostNodesBehindPhi) {
      return {};
    }
  }
  std::vector<NodeId> found;
  for (pending = {phi}; !pending.empty();) {
    auto entry = users.extract(pending.back());
    pending.pop_back();
    if (entry) {
      found.push_back(entry.key());
      pending.insert(pending.end(), entry.mapped().begin(), entry.mapped().end());
    }
  }
  std::ranges::sort(found);
  return found;
}

const StrideFinder::Cycle& StrideFinder::cycle_of(NodeId phi) const {
  const auto [known, is_new] = cycles_.try_emplace(phi);
  Cycle& cycle = known->second;
  const std::vector<NodeId> members = is_new ? nodes_on_cycles(phi) : std::vector<NodeId>();
  const auto is_member = [&](Value value) {
    return std::ranges::binary_search(members, value.node);
  };
  // What is added to each member on its way to the phi. Two ways differ by a step of a loop.
  std::unordered_map<NodeId, std::uint64_t> added{{phi, 0}};
  std::vector<NodeId> pending(members.empty() ? 0 : 1, phi);
  while (!pending.empty()) {
    const ValueNode& node = graph_.nodes[pending.back()];
    const std::uint64_t so_far = added[pending.back()];
    pending.pop_back();
    const auto follow = [&](Value origin) {
      const auto [entry, is_first] = added.try_emplace(origin.node, so_far + origin.offset);
      cycle.steps.add(so_far + origin.offset - entry->second);
      if (is_first) {
        pending.push_back(origin.node);
      }
    };
    if (node.kind == Kind::kSum && is_member(node.first)) {
      follow(node.first);
      cycle.addends.emplace_back(node.second, node.scale);
    } else if (node.kind != Kind::kPhi) {
      follow(node.second);
      cycle.addends.emplace_back(node.kind == Kind::kSum ? node.first : Value{}, 1);
    }
    for (const ValueGraph::Input& input : graph_.inputs_of(node)) {
      if (is_member(input.value)) {
        follow(input.value);
      } else {
        cycle.entries.push_back({input.value.plus(so_far), input.from});
      }
    }
  }
  return cycle;
}

}  // namespace memprof::types
