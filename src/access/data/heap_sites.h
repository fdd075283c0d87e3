#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "memprof/access/attribution.h"
#include "memprof/access/data_object.h"
#include "memprof/heap/object_index.h"

namespace memprof::access {

// A function on the stack of an allocation, inlined or not.
struct AllocationFrame {
  enum class FrameKind : std::uint8_t {
    kLibrary,  // of the standard library, a system header or an allocator
    kWrapper,  // gets memory for its caller, and neither knows nor cares what for
    kOwn,
  };

  FrameKind kind = FrameKind::kOwn;
  std::string function;  // demangled; empty if it has no name
  std::string line;      // "world.cc:40"; empty if it is not known
};

// The function that makes the call, then each that it is inlined into. Never empty.
std::vector<AllocationFrame> frames_of_call(const Call& call);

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

 private:
  class SiteChooser;

  // The allocations of one source line, or without debug info of one call.
  struct Origin {
    std::string where;  // "at world.cc:40"; empty for the blocks of thread-local storage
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
};

}  // namespace memprof::access
