#pragma once

#include <cstdint>

#include "memprof/access/attribution.h"
#include "memprof/access/data_object.h"

namespace memprof::access {

// A stretch of addresses and time in which, heap objects apart, all data is named in one way.
struct Area {
  timeline::Range addresses;
  timeline::Range times;
  // If it has a module, a variable of that module takes its place where there is one. An address
  // less `start` and plus `place` is what the module takes.
  DataObject object;
};

// The data objects of a recording. Threads may share it; ObjectResolver adds a cache for each.
class ObjectCatalog {
 public:
  explicit ObjectCatalog(Attribution& attribution) : attribution_(attribution) {}

  // `owner` is as for Attribution.
  Area area(std::uint64_t owner, std::uint64_t address, std::uint64_t clock);

 private:
  Attribution& attribution_;
};

}  // namespace memprof::access
