#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// Which of the allocator's blocks are in the log, so that releasing any other costs next to
// nothing. It is a bit for each 8 bytes of address space, in a tree like the page tables, and takes
// a 20th as much memory as the blocks are spread over. Any thread may use it.
namespace memprof::agent::heap {

// For 128 bytes of the heap.
struct Marks {
  std::atomic<std::uint16_t> starts;  // of followed blocks
  // For the budget: the site and the time of the latest, and a bit for each 16 bytes that have a
  // block of that site and time.
  std::atomic<std::uint16_t> site;
  std::atomic<std::uint8_t> born;
  std::atomic<std::uint8_t> alike;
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

// Null if there is no memory for them.
Marks* marks_for(std::uintptr_t address);

// `time` is the channel's coarse time.
void note_origin(Marks& marks, std::uintptr_t address, std::uint16_t site, std::uint8_t time);
void mark_followed(Marks& marks, std::uintptr_t address);

struct Origin {
  std::uint16_t site;
  bool is_known;  // If not, the rest is a neighbour's.
  std::uint8_t born;
};

// Before the block is released.
Origin unmark(Marks& marks, std::uintptr_t address);

}  // namespace memprof::agent::heap
