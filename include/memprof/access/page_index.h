#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/perfdata/features.h"
#include "memprof/perfdata/notes.h"

namespace memprof::access {

// Which node an access's data was on, and in how large a page: from the sample where it says, and
// else from what the recorder looked up. Immutable, so threads may share it.
class PageIndex {
 public:
  PageIndex(const perfdata::Features& features, std::vector<perfdata::PageFacts> pages);

  std::optional<std::uint32_t> node(const Access& access) const;
  std::optional<std::uint64_t> page_size(const Access& access) const;

 private:
  const perfdata::PageFacts* looked_up(const Access& access) const;

  std::vector<perfdata::PageFacts> pages_;                            // by pid, address and time
  std::vector<std::pair<std::uint64_t, std::uint32_t>> block_nodes_;  // by block
  std::uint64_t block_size_;
  std::optional<std::uint32_t> only_node_;
};

}  // namespace memprof::access
