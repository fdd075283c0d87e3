#pragma once

#include <cstdint>
#include <span>

#include "memprof/access/access.h"
#include "memprof/access/data_object.h"
#include "memprof/access/object_catalog.h"
#include "memprof/access/region_cache.h"

namespace memprof::access {

// One worker's way to data objects. An answer never depends on what was asked before.
class ObjectResolver {
 public:
  explicit ObjectResolver(ObjectCatalog& catalog) : catalog_(catalog) {}

  // What the access touched, at the time that it did.
  DataObject find(const Access& access, Naming naming = Naming::kObject);

  // A NameId for each access.
  void names(Batch batch, std::span<std::uint64_t> out, Naming naming = Naming::kObject);

 private:
  ObjectCatalog& catalog_;
  RegionCache<Area> areas_;
  RegionCache<timeline::Found> allocations_;
};

}  // namespace memprof::access
