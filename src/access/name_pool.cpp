#include "memprof/access/name_pool.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace memprof::access {

NameId NamePool::intern(Name name) {
  const std::scoped_lock lock(mutex_);
  auto& ids = ids_.at(name.is_hint ? 1 : 0);
  if (const auto found = ids.find(name.text); found != ids.end()) {
    return found->second;
  }
  const auto id = static_cast<NameId>(names_.size());
  ids.emplace(names_.emplace_back(std::move(name)).text, id);
  return id;
}

const Name& NamePool::operator[](NameId id) const {
  const std::scoped_lock lock(mutex_);
  return names_[id];
}

std::vector<std::uint32_t> NamePool::ranks() const {
  const std::scoped_lock lock(mutex_);
  const auto place = [&](std::uint32_t id) {
    return std::tuple(id == kNoName, names_[id].is_hint, std::string_view(names_[id].text));
  };
  const auto sorted = static_cast<std::uint32_t>(order_.size());
  order_.resize(names_.size());
  const auto added = order_.begin() + sorted;
  std::iota(added, order_.end(), sorted);
  std::ranges::sort(added, order_.end(), {}, place);
  std::ranges::inplace_merge(order_, added, {}, place);
  std::vector<std::uint32_t> ranks(order_.size());
  for (std::uint32_t rank = 0; rank < order_.size(); ++rank) {
    ranks[order_[rank]] = rank;
  }
  return ranks;
}

}  // namespace memprof::access
