#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memprof/base/memo.h"
#include "memprof/table/cube.h"
#include "memprof/views/view.h"

namespace memprof::views {

// The values of one key that a page has room for. Their places start at 1: all others have 0.
class ListedValues {
 public:
  // `ranked` has every value that a sample has, costliest first. It lists about `most` of them, and
  // with each the others that --where would keep for its name.
  ListedValues(const SortKey& key, std::span<const access::NameId> ranked, std::size_t most,
               Analysis& analysis);

  std::uint32_t place_of(std::uint64_t value) const {
    const std::uint32_t* const place = places_.find(value);
    return place != nullptr ? *place : 0;
  }

  // With only the places up to `last`.
  table::CubeKey cube_key(std::uint32_t last) const;

 private:
  table::CubeKey key_;
  Memo<std::uint32_t> places_;
};

}  // namespace memprof::views
