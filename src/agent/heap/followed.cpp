#include "heap/followed.h"

#include "own_memory.h"
#include "thread.h"

namespace memprof::agent::heap {

constinit std::array<std::atomic<Branch*>, 1U << (kAddressBits - kBranchShift)> branches{};
constinit bool has_tags = false;

namespace {

// Where two threads make the same node at once, one's pages are never touched.
template <typename Node>
Node* node_at(std::atomic<Node*>& link, std::size_t bytes) {
  Node* node = link.load(kRelaxed);
  if (node == nullptr) {
    auto* const made = static_cast<Node*>(allocate_pages(bytes));
    node = link.compare_exchange_strong(node, made) ? made : node;
  }
  return node;
}

std::uint8_t alike_bit(std::uintptr_t address) {
  return static_cast<std::uint8_t>(1U << (address / 16 % 8));
}

}  // namespace

Leaf* make_leaf(std::uintptr_t address) {
  Branch* const branch = node_at(branches[address >> kBranchShift], sizeof(Branch));
  return branch == nullptr ? nullptr
                           : node_at((*branch)[(address >> kLeafShift) % branch->size()],
                                     has_tags ? sizeof(Leaf) : offsetof(Leaf, tags));
}

// A locked instruction waits for all earlier stores, so a thread that is alone does without.
Tag exchange_start_bit(Marks& marks, std::uintptr_t address, Tag tag) {
  const std::uint16_t starts = marks.starts.load(kRelaxed);
  const Tag old = (starts & start_bit(address)) != 0 ? kLogged : kNotFollowed;
  if (old != tag && may_have_other_threads()) {
    marks.starts.fetch_xor(start_bit(address), kRelaxed);
  } else if (old != tag) {
    marks.starts.store(starts ^ start_bit(address), kRelaxed);
  }
  return old;
}

void note_origin(Leaf& leaf, std::uintptr_t address, std::uint16_t site, std::uint8_t time) {
  Marks& marks = leaf.marks_at(address);
  const bool is_alike = marks.site.load(kRelaxed) == site && marks.born.load(kRelaxed) == time;
  const std::uint8_t others = is_alike ? marks.alike.load(kRelaxed) : 0;
  marks.site.store(site, kRelaxed);
  marks.born.store(time, kRelaxed);
  marks.alike.store(others | alike_bit(address), kRelaxed);
}

Origin origin_of(Leaf& leaf, std::uintptr_t address) {
  const Marks& marks = leaf.marks_at(address);
  return {.site = marks.site.load(kRelaxed),
          .is_known = (marks.alike.load(kRelaxed) & alike_bit(address)) != 0,
          .born = marks.born.load(kRelaxed)};
}

}  // namespace memprof::agent::heap
