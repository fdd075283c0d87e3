#include "heap/followed.h"

#include "own_memory.h"
#include "thread.h"

namespace memprof::agent::heap {

constinit std::array<std::atomic<Branch*>, 1U << (kAddressBits - kBranchShift)> branches{};

namespace {

// Where two threads make the same node at once, one's pages are never touched.
template <typename Node>
Node* node_at(std::atomic<Node*>& link) {
  Node* node = link.load(std::memory_order_relaxed);
  if (node == nullptr) [[unlikely]] {
    auto* const made = static_cast<Node*>(allocate_pages(sizeof(Node)));
    node = link.compare_exchange_strong(node, made) ? made : node;
  }
  return node;
}

// A locked instruction waits for all earlier stores, so a thread that is alone does without.
void flip(std::atomic<std::uint16_t>& word, std::uint16_t bit) {
  if (may_have_other_threads()) {
    word.fetch_xor(bit, std::memory_order_relaxed);
  } else {
    word.store(word.load(std::memory_order_relaxed) ^ bit, std::memory_order_relaxed);
  }
}

std::uint8_t alike_bit(std::uintptr_t address) {
  return static_cast<std::uint8_t>(1U << (address / 16 % 8));
}

}  // namespace

Marks* marks_for(std::uintptr_t address) {
  Branch* const branch = address >> kAddressBits == 0 && address % 8 == 0
                             ? node_at(branches[address >> kBranchShift])
                             : nullptr;
  Leaf* const leaf =
      branch != nullptr ? node_at((*branch)[(address >> kLeafShift) % branch->size()]) : nullptr;
  return leaf != nullptr ? &(*leaf)[(address >> kMarksShift) % leaf->size()] : nullptr;
}

void note_origin(Marks& marks, std::uintptr_t address, std::uint16_t site, std::uint8_t time) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const bool is_alike = marks.site.load(kRelaxed) == site && marks.born.load(kRelaxed) == time;
  const std::uint8_t others = is_alike ? marks.alike.load(kRelaxed) : 0;
  marks.site.store(site, kRelaxed);
  marks.born.store(time, kRelaxed);
  marks.alike.store(others | alike_bit(address), kRelaxed);
}

void mark_followed(Marks& marks, std::uintptr_t address) {
  // It is set already if the last block there was released unseen.
  if ((marks.starts.load(std::memory_order_relaxed) & start_bit(address)) == 0) {
    flip(marks.starts, start_bit(address));
  }
}

Origin unmark(Marks& marks, std::uintptr_t address) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  flip(marks.starts, start_bit(address));
  return {.site = marks.site.load(kRelaxed),
          .is_known = (marks.alike.load(kRelaxed) & alike_bit(address)) != 0,
          .born = marks.born.load(kRelaxed)};
}

}  // namespace memprof::agent::heap
