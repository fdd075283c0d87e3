#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// Which of the allocator's blocks are in the log, so that releasing any other costs next to
// nothing. It is a bit for each 8 bytes of address space, in a tree like the page tables, and takes
// a 32nd as much memory as the blocks are spread over. Any thread may use it.
namespace memprof::agent::heap {

// For 128 bytes of the heap.
struct Marks {
  std::atomic<std::uint16_t> starts;  // of followed blocks
  std::atomic<std::uint16_t> site;    // of the latest of them, and so most likely of each
};

inline constexpr unsigned kMarksShift = 7;
inline constexpr unsigned kLeafShift = 22;
inline constexpr unsigned kBranchShift = 35;
inline constexpr unsigned kAddressBits = 48;

using Leaf = std::array<Marks, 1U << (kLeafShift - kMarksShift)>;
using Branch = std::array<std::atomic<Leaf*>, 1U << (kBranchShift - kLeafShift)>;
extern constinit std::array<std::atomic<Branch*>, 1U << (kAddressBits - kBranchShift)> branches;

inline std::uint16_t start_bit(std::uintptr_t address) {
  return static_cast<std::uint16_t>(1U << (address / 8 % 16));
}

// Null unless a followed block starts there.
inline Marks* marks_if_followed(std::uintptr_t address) {
  Branch* const branch =
      branches[(address >> kBranchShift) % branches.size()].load(std::memory_order_relaxed);
  Leaf* const leaf =
      branch == nullptr
          ? nullptr
          : (*branch)[(address >> kLeafShift) % branch->size()].load(std::memory_order_relaxed);
  if (leaf == nullptr) {
    return nullptr;
  }
  Marks& marks = (*leaf)[(address >> kMarksShift) % leaf->size()];
  return (marks.starts.load(std::memory_order_relaxed) & start_bit(address)) != 0 ? &marks
                                                                                  : nullptr;
}

// False if there is no memory for that.
bool mark_followed(std::uintptr_t address, std::uint16_t site);
// Before the block is released.
void unmark(Marks& marks, std::uintptr_t address);

}  // namespace memprof::agent::heap
