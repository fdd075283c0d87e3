#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "memprof/access/attribution.h"
#include "memprof/access/data_object.h"
#include "memprof/heap/object_index.h"

namespace memprof::access {

// The site and the name of every sampled allocation. A name speaks for all the allocations of its
// site, so they are worked out together. Immutable, so threads may share it.
class HeapSites {
 public:
  struct Named {
    const Site* site = nullptr;
    NameId name = kNoName;
  };

  HeapSites(Attribution& attribution, const heap::ObjectIndex& allocations);

  const Named& of_object(std::uint32_t index) const { return by_object_[index]; }

 private:
  class Builder;

  std::deque<Site> sites_;
  std::vector<Named> by_object_;
};

}  // namespace memprof::access
