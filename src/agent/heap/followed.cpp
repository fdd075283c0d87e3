#include "heap/followed.h"

#include "runtime/own_memory.h"
#include "thread.h"

namespace memprof::agent::heap {

alignas(64) constinit Root branches{};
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
Tag exchange_start_bit(LeafEntry& entry, std::uintptr_t address, Tag tag) {
  const std::uint16_t starts = entry.starts.load(kRelaxed);
  const Tag old = (starts & start_bit(address)) != 0 ? kLogged : kNotFollowed;
  if (old != tag && may_have_other_threads()) {
    entry.starts.fetch_xor(start_bit(address), kRelaxed);
  } else if (old != tag) {
    entry.starts.store(starts ^ start_bit(address), kRelaxed);
  }
  return old;
}

void note_origin(Leaf& leaf, std::uintptr_t address, SiteId site, std::uint8_t time) {
  LeafEntry& entry = leaf.entry_at(address);
  const bool is_alike = entry.site.load(kRelaxed) == site && entry.born.load(kRelaxed) == time;
  const std::uint8_t others = is_alike ? entry.alike.load(kRelaxed) : 0;
  entry.site.store(site, kRelaxed);
  entry.born.store(time, kRelaxed);
  entry.alike.store(others | alike_bit(address), kRelaxed);
}

BlockOrigin origin_of(Leaf& leaf, std::uintptr_t address) {
  const LeafEntry& entry = leaf.entry_at(address);
  return {.site = entry.site.load(kRelaxed),
          .is_known = (entry.alike.load(kRelaxed) & alike_bit(address)) != 0,
          .born = entry.born.load(kRelaxed)};
}

}  // namespace memprof::agent::heap
