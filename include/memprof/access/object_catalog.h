#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/access/attribution.h"
#include "memprof/access/data_object.h"
#include "memprof/access/region_cache.h"
#include "memprof/timeline/overlay.h"

namespace memprof::heap {
class ObjectIndex;
}

namespace memprof::access {

class HeapSites;
class ThreadAreas;
class Variables;

// A stretch of addresses and time in which, heap objects apart, all data is named in one way.
struct Area {
  timeline::Range addresses;
  timeline::Range times;
  DataObject object;
  Variables* variables = nullptr;  // if set, they narrow the object
  bool may_hold_allocations = false;
  bool is_shared = false;
};

// The data objects of a recording (docs/internals/data-names.md). Threads may share it, and a
// look-up takes a lock only to make a new name. ObjectResolver adds a cache for each thread.
class ObjectCatalog {
 public:
  // Both outlive this.
  ObjectCatalog(Attribution& attribution, const History& history);
  ~ObjectCatalog();

  // `owner` is as for Attribution.
  Area area(std::uint64_t owner, std::uint64_t address, std::uint64_t clock);
  // Only for an address whose area may hold allocations.
  timeline::Found find_allocation(std::uint32_t pid, std::uint64_t address,
                                  std::uint64_t clock) const;
  // By the index that find_allocation gave.
  DataObject allocation(std::uint32_t index, Naming naming);
  // For an allocation that other processes may map too.
  NameId as_shared(NameId allocation);
  // The names of the sites that had some allocations skipped, with most sampled objects first.
  std::vector<NameId> partly_followed_sites();
  // Of the heap objects or globals that were given this name, in any Naming. Not during a pass.
  std::optional<ObjectCounts> counts_of(NameId name) const;

 private:
  struct ModuleVariables;

  void index_allocations();
  Area kernel_area(std::uint64_t address, std::uint64_t clock);
  void name_thread_area(Area& area, std::uint32_t index, std::uint64_t clock);
  DataObject mapped_object(std::uint32_t index, const Region& region);
  NameId mapping_name(const timeline::Mapping& mapping, NameId dso) const;
  Variables* variables_of(Module& module, ObjectKind kind);

  Attribution& attribution_;
  NamePool& names_;
  const perfdata::HeapNotes& heap_;
  std::unique_ptr<ThreadAreas> threads_;
  // The index and the sites are made on first use, since a report about code needs neither.
  std::once_flag allocations_indexed_;
  std::unique_ptr<heap::ObjectIndex> allocations_;
  std::once_flag sites_chosen_;
  std::atomic<bool> has_sites_ = false;  // spares the hot path a call
  std::unique_ptr<HeapSites> sites_;
  std::vector<ModuleVariables> variables_;  // by module
  std::vector<std::atomic<NameId>> mapping_names_;
  std::vector<std::atomic<NameId>> thread_area_names_;
  NameId kernel_name_;
};

// One worker's way to data objects. An answer never depends on what was asked before.
class ObjectResolver {
 public:
  explicit ObjectResolver(ObjectCatalog& catalog) : catalog_(catalog) {}

  // What the access touched, at the time that it did.
  DataObject find(const Access& access, Naming naming = Naming::kObject);

 private:
  ObjectCatalog& catalog_;
  RegionCache<Area> areas_;
  RegionCache<timeline::Found> allocations_;
  Memo<NameId> shared_names_;
};

}  // namespace memprof::access
