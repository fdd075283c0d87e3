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
  std::vector<std::uint32_t> order(names_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::uint32_t id) {
    return std::tuple(id == kNoName, names_[id].is_hint, std::string_view(names_[id].text));
  });
  std::vector<std::uint32_t> ranks(order.size());
  for (std::uint32_t rank = 0; rank < order.size(); ++rank) {
    ranks[order[rank]] = rank;
  }
  return ranks;
}

}  // namespace memprof::access
