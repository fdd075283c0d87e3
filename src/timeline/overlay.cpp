#include "memprof/timeline/overlay.h"

#include <numeric>
#include <ranges>

#include "memprof/base/invariant.h"

namespace memprof::timeline {

// Leaf i is node edges_.size() + i, and the parent of node n is n / 2.
template <typename Visit>
void Overlay::for_each_node(const Layer& layer, Visit visit) const {
  const auto leaf = [&](std::uint64_t edge) {
    return edges_.size() +
           static_cast<std::size_t>(std::ranges::lower_bound(edges_, edge) - edges_.begin());
  };
  for (std::size_t low = leaf(layer.start), high = leaf(layer.end); low < high;
       low /= 2, high /= 2) {
    if (low % 2 == 1) {
      visit(low++);
    }
    if (high % 2 == 1) {
      visit(--high);
    }
  }
}

Overlay::Overlay(std::span<const Layer> layers) {
  invariant(std::ranges::is_sorted(layers, {}, &Layer::number));
  for (const Layer& layer : layers) {
    edges_.insert(edges_.end(), {layer.start, layer.end});
  }
  std::ranges::sort(edges_);
  edges_.erase(std::unique(edges_.begin(), edges_.end()), edges_.end());

  list_starts_.resize(2 * edges_.size() + 1);
  for (const Layer& layer : layers) {
    for_each_node(layer, [&](std::size_t node) { ++list_starts_[node]; });
  }
  std::partial_sum(list_starts_.begin(), list_starts_.end(), list_starts_.begin());
  numbers_.resize(list_starts_.back());
  // Filling each list from its end leaves list_starts_ at the starts.
  for (const Layer& layer : std::views::reverse(layers)) {
    for_each_node(layer, [&](std::size_t node) { numbers_[--list_starts_[node]] = layer.number; });
  }
}

Overlay::Top Overlay::top(std::uint64_t address, std::uint32_t end_number) const {
  Top top;
  const auto above = std::ranges::upper_bound(edges_, address);
  if (above != edges_.end()) {
    top.addresses.last = *above - 1;
  }
  if (above == edges_.begin()) {
    return top;
  }
  top.addresses.first = above[-1];
  const auto leaf = static_cast<std::size_t>(above - edges_.begin()) - 1;
  for (std::size_t node = edges_.size() + leaf; node > 0; node /= 2) {
    const std::span list(numbers_.data() + list_starts_[node],
                         numbers_.data() + list_starts_[node + 1]);
    const auto later = std::ranges::lower_bound(list, end_number);
    if (later != list.end()) {
      top.next = std::min(top.next, *later);
    }
    if (later != list.begin() && (top.number == kNone || later[-1] > top.number)) {
      top.number = later[-1];
    }
  }
  return top;
}

}  // namespace memprof::timeline
