// Classifies cases by a decision tree, whose nodes still hold what its training left in them.

#include <array>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

struct Decision {
  std::uint32_t feature;
  std::uint32_t threshold;
  std::string question;
  std::uint64_t cases_by_class[16];
  double impurity;
  std::string comment;
  std::unique_ptr<Decision> branches[2];
  double pruning_costs[8];
};

namespace {

constexpr int kDepth = 17;
constexpr std::uint64_t kCases = 1'200'000;
constexpr std::size_t kFeatures = 64;

using Features = std::array<std::uint32_t, kFeatures>;

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

std::unique_ptr<Decision> grow(std::uint64_t number, int depth) {
  auto node = std::make_unique<Decision>();
  node->feature = mix(mix(number)) % kFeatures;
  node->threshold = 450 + mix(number) % 100;
  node->question = std::to_string(number);
  node->impurity = 1.0 / (1 + depth);
  if (depth < kDepth) {
    node->branches[0] = grow(2 * number, depth + 1);
    node->branches[1] = grow(2 * number + 1, depth + 1);
  }
  return node;
}

#ifdef FIXED
// Its first branch follows it.
struct PackedDecision {
  std::uint16_t feature;
  std::uint16_t threshold;
  std::uint32_t second_branch;  // zero in a leaf
};

void pack(const Decision& node, std::vector<PackedDecision>& nodes) {
  const std::size_t index = nodes.size();
  nodes.push_back(
      {static_cast<std::uint16_t>(node.feature), static_cast<std::uint16_t>(node.threshold), 0});
  if (node.branches[0]) {
    pack(*node.branches[0], nodes);
    nodes[index].second_branch = static_cast<std::uint32_t>(nodes.size());
    pack(*node.branches[1], nodes);
  }
}

[[gnu::noinline]] std::uint64_t classify(const std::vector<PackedDecision>& nodes,
                                         const Features& features) {
  std::uint64_t path = 0;
  for (std::uint32_t index = 0;;) {
    const PackedDecision& node = nodes[index];
    path = path * 31 + node.feature;
    if (node.second_branch == 0) {
      return path;
    }
    index = features[node.feature] > node.threshold ? node.second_branch : index + 1;
  }
}
#else
[[gnu::noinline]] std::uint64_t classify(const Decision* node, const Features& features) {
  std::uint64_t path = 0;
  while (node != nullptr) {
    path = path * 31 + node->feature;
    node = node->branches[features[node->feature] > node->threshold ? 1 : 0].get();
  }
  return path;
}
#endif

}  // namespace

int main() {
#ifdef FIXED
  std::vector<PackedDecision> tree;
  pack(*grow(1, 0).release(), tree);
#else
  const Decision* const tree = grow(1, 0).release();
#endif
  Features features{};
  std::uint64_t checksum = 0;
  for (std::uint64_t number = 0; number < kCases; ++number) {
    std::uint64_t state = checksum + number;
    for (std::uint32_t& feature : features) {
      state = mix(state + 1);
      feature = state % 1000;
    }
    checksum += classify(tree, features);
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
