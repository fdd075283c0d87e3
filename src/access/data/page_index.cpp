#include "memprof/access/page_index.h"

#include <algorithm>
#include <tuple>

namespace memprof::access {
namespace {

constexpr std::uint64_t kPageMask = ~std::uint64_t{4095};

auto page_order(const perfdata::PageFacts& page) {
  return std::tuple(page.pid, page.address, page.time);
}

}  // namespace

PageIndex::PageIndex(const perfdata::Features& features, std::vector<perfdata::PageFacts> pages)
    : pages_(std::move(pages)), block_size_(features.memory_block_size) {
  std::ranges::stable_sort(pages_, {}, page_order);
  for (const perfdata::NumaNode& node : features.nodes) {
    for (const std::uint64_t block : node.memory_blocks) {
      block_nodes_.emplace_back(block, node.id);
    }
  }
  std::ranges::sort(block_nodes_);
  if (features.nodes.size() == 1) {
    only_node_ = features.nodes.front().id;
  }
}

const perfdata::PageFacts* PageIndex::looked_up(const Access& access) const {
  const std::uint64_t address = access.addr & kPageMask;
  const std::uint64_t time = access.origin == AddressOrigin::kOwn ? access.time : access.data_clock;
  const auto later =
      std::ranges::upper_bound(pages_, std::tuple(access.pid, address, time), {}, page_order);
  const bool found =
      later != pages_.begin() && later[-1].pid == access.pid && later[-1].address == address;
  return found ? &later[-1] : nullptr;
}

std::optional<std::uint32_t> PageIndex::node(const Access& access) const {
  if (access.addr == 0 && access.phys_addr == 0) {
    return std::nullopt;
  }
  if (only_node_) {
    return only_node_;
  }
  if (access.phys_addr != 0 && block_size_ != 0) {
    const auto [first, last] =
        std::ranges::equal_range(block_nodes_, access.phys_addr / block_size_, {},
                                 &decltype(block_nodes_)::value_type::first);
    // A block that straddles two nodes is listed under both, and settles nothing.
    if (last - first == 1) {
      return first->second;
    }
  }
  const perfdata::PageFacts* const page = looked_up(access);
  return page != nullptr ? page->node : std::nullopt;
}

std::optional<std::uint64_t> PageIndex::page_size(const Access& access) const {
  if (access.data_page_size != 0) {
    return access.data_page_size;
  }
  const perfdata::PageFacts* const page = looked_up(access);
  return page != nullptr && page->page_size != 0 ? std::optional(page->page_size) : std::nullopt;
}

}  // namespace memprof::access
