#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "memprof/access/attribution.h"
#include "memprof/access/data_object.h"
#include "memprof/heap/object_index.h"

namespace memprof::access {

// The site and the name of every sampled allocation. Threads may share it.
//
// A name such as "Node[] allocated at tree.cc:40" speaks for all the allocations that were made at
// that line, so every stack is resolved to its line at once. Their types cost far more, and are
// inferred for a line only when one of its names is asked for.
class HeapSites {
 public:
  HeapSites(Attribution& attribution, const heap::ObjectIndex& allocations);

  const Site& site_of(std::uint32_t object) const { return *by_object_[object].site; }
  NameId name_of(std::uint32_t object) {
    if (by_object_[object].name.load(std::memory_order_relaxed) == kNoName) [[unlikely]] {
      name_objects(*by_object_[object].origin);
    }
    return by_object_[object].name.load(std::memory_order_relaxed);
  }
  // By a location, or by a name that name_of has given.
  std::optional<ObjectCounts> counts_of(NameId name) const;

 private:
  class SiteChooser;

  // The allocations of one source line, or without debug info of one call.
  struct Origin {
    std::string where;             // "at world.cc:40"; empty for the blocks of thread-local storage
    bool is_library_pool = false;  // and `where` is its whole name
    std::vector<std::uint32_t> objects;
    std::once_flag named;
  };

  struct ObjectSite {
    const Site* site = nullptr;
    Origin* origin = nullptr;
    std::atomic<NameId> name = kNoName;
  };

  void name_objects(Origin& origin);

  NamePool& names_;
  const heap::ObjectIndex& allocations_;
  std::deque<Site> sites_;
  std::deque<Origin> origins_;
  std::vector<ObjectSite> by_object_;
  std::set<std::uint32_t> stacks_with_unsampled_twins_;  // which lead to the same site
  mutable std::mutex mutex_;
  std::map<NameId, std::set<std::uint32_t>> stacks_by_name_;
};

}  // namespace memprof::access
