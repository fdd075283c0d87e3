#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include <tsl/robin_map.h>

#include "live_objects.h"
#include "memprof/abi/heap_call.h"

namespace memprof::heap {

// What deferred blocks have in common. See channel::HeapKind::kKind.
struct BlockKind {
  std::uint32_t stack = 0;
  std::uint32_t size = 0;  // zero if the log has not said
  std::uint32_t element_size = 0;
  abi::HeapCall call = abi::HeapCall::kMalloc;
  // As the agent last counted them.
  std::uint64_t allocated = 0;
  std::uint64_t live = 0;
  bool is_final = false;
};

// An object that has been written.
struct WrittenObject {
  std::uint64_t index = 0;  // in the file
  std::uint64_t last_hit = 0;
};

// The blocks of one process that its agent did not log, as far as ticks have met them. Such a block
// is known to be alive only from its first sighting to its last.
class DeferredBlocks {
 public:
  struct Sighting {
    std::uint64_t time = 0;
    std::uint64_t start = 0;
    std::uint16_t kind = 0;
  };

  void define(std::uint16_t number, const BlockKind& kind);
  // By number. A fork's child starts with its parent's.
  const std::vector<BlockKind>& kinds() const { return kinds_; }
  BlockKind* kind(std::uint16_t number) {
    return number < kinds_.size() ? &kinds_[number] : nullptr;
  }
  void inherit(std::vector<BlockKind> kinds) { kinds_ = std::move(kinds); }

  // In order of time. One of an unknown kind is left out.
  void add(const Sighting& sighting, bool is_first);
  // The block that the tick at `time` met at `address`. Earlier ticks' are forgotten.
  std::optional<Sighting> find(std::uint64_t address, std::uint64_t time);

  // The block's index in the file. It is `next_index` if this life of it has none yet.
  std::uint64_t index_in_file(const Sighting& sighting, std::uint64_t next_index);
  // For when a first sighting may have been lost.
  void forget_lives() { written_.clear(); }
  void forget_lives_before(std::uint64_t time);

 private:
  struct Written {
    WrittenObject object;
    std::uint16_t kind = 0;
  };

  std::vector<BlockKind> kinds_;
  std::deque<Sighting> unmatched_;
  tsl::robin_map<std::uint64_t, Written, AddressHash> written_;  // by start
};

}  // namespace memprof::heap
