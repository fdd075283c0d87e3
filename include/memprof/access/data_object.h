#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/access/module.h"
#include "memprof/access/name_pool.h"
#include "memprof/access/object_counts.h"

namespace memprof::access {

enum class ObjectKind : std::uint8_t {
  kUnknown,  // no address, or none that is known to be mapped
  kHeap,     // a tracked allocation, from malloc, new or mmap
  kGlobal,   // in a loaded program or library
  kStack,
  kThreadLocal,
  kFile,       // mapped, but not loaded to be run
  kAnonymous,  // this includes heap in which no tracked allocation is known
  kKernel,
};

// What to call an object. One that has no place in the source has the same name in each case.
enum class Naming : std::uint8_t {
  kObject,         // "table", "Particle[1024] allocated at world.cc:40"
  kSite,           // "table.c:7", "world.cc:40"
  kObjectAndSite,  // "table defined at table.c:7", "Particle[1024] allocated at world.cc:40"
};
inline constexpr std::size_t kNamings = 3;

// One call of a stack.
struct Call {
  Module* module = nullptr;          // null where the code is in no known file
  std::uint64_t return_address = 0;  // an ELF address; zero if the file was not found
};

// Where the allocations with one stack come from.
struct Site {
  // Its blocks are chunks, from which many callers are given their objects.
  enum class Pool : std::uint8_t { kNone, kOwn, kOfLibrary };

  std::vector<Call> calls;    // from the call of the allocator outwards
  std::size_t own_call = 0;   // the one in the user's own code; calls.size() if there is none
  NameId location = kNoName;  // "world.cc:40", or without debug info "load_world in sim"
  std::string where;  // "at world.cc:40", "by load_world in sim", or the name of a library's pool
  bool has_line = false;
  NameId function = kNoName;  // the function that `location` is in, inlined or not
  Pool pool = Pool::kNone;
  // Of all the sampled stacks that lead to `location`. Old recordings have none.
  std::optional<ObjectCounts> counts;
};

// What an access touched.
struct DataObject {
  ObjectKind kind = ObjectKind::kUnknown;
  // The same from run to run, and shared by all of a site's allocations. A hint where only the
  // whereabouts are known: "in libz.so.1".
  NameId name = kNoName;
  // Tells it from an earlier or later object of its kind at the same address of the same process.
  // It is the same for any number of workers.
  std::uint64_t instance = 0;
  // Runtime addresses. The size is zero where the extent is not known, as in anonymous memory or
  // between two variables.
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  // For a variable: what defines it, and what `start` is there. That is an ELF address for a
  // global, an offset in the TLS segment for a thread-local, and the runtime address for the
  // kernel. For kFile the module is null, and `place` is the offset of `start` in the file.
  Module* module = nullptr;
  std::uint64_t place = 0;
  const Site* site = nullptr;  // kHeap only; it lives as long as the catalog
};

}  // namespace memprof::access
