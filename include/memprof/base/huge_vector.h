#pragma once

#include <cstddef>
#include <vector>

namespace memprof {

void* allocate_on_huge_pages(std::size_t bytes);
void free_from_huge_pages(void* block, std::size_t bytes) noexcept;

template <typename T>
struct HugePageAllocator {
  using value_type = T;  // NOLINT(*-naming): the standard's name

  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_on_huge_pages(count * sizeof(T)));
  }
  void deallocate(T* block, std::size_t count) noexcept {
    free_from_huge_pages(block, count * sizeof(T));
  }
  bool operator==(const HugePageAllocator&) const = default;
};

// For a large table that is read at random, where nearly every look-up would miss the TLB too.
template <typename T>
using HugeVector = std::vector<T, HugePageAllocator<T>>;

}  // namespace memprof
