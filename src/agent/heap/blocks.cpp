#include <optional>
#include <utility>

#include "heap/brief_programs.h"
#include "heap/deferred.h"
#include "heap/entries.h"
#include "heap/heap_log.h"
#include "lifecycle.h"
#include "session.h"

// What becomes of each of the allocator's blocks: it is skipped, deferred or logged.
namespace memprof::agent::heap {
namespace {

std::uint64_t kind_key(const StackSummary& stack, const Allocation& allocation,
                       std::uint8_t detail) {
  return mix_hash(stack.hash, allocation.size << 8 | allocation.element_size << 24 | detail);
}

// Gives the block's kind if it has been deferred, and kLogged if not.
Tag log_or_defer(const FrameRegisters& hook, const Allocation& allocation, SiteId site,
                 std::uint8_t detail) {
  const bool may_defer = allocation.size - 1 < kLargestDeferredBytes && !is_new_thread() &&
                         defers_blocks.load(kRelaxed);
  Tag tag = kLogged;
  write_with_stack(
      hook, site,
      [&](const StackSummary& stack, WalkMemo* memo) {
        tag = may_defer ? find_kind(kind_key(stack, allocation, detail)) : kLogged;
        if (tag != kLogged && memo != nullptr) {
          note_kind(*memo, tag, allocation.size, allocation.element_size);
        }
        return tag != kLogged;
      },
      [&](const Entry& entry, const StackSummary& stack) {
        tag = may_defer ? add_kind(kind_key(stack, allocation, detail), allocation.size) : kLogged;
        if (tag == kLogged) {
          put_allocation(entry, stack, allocation, detail);
        } else {
          entry.put(HeapKind::kKind, detail, slot_of(entry, stack), stamp_entry(entry), tag,
                    allocation.size, allocation.element_size);
        }
      });
  return tag;
}

void follow_block(const FrameRegisters& hook, const Allocation& allocation, SiteId site,
                  Leaf& leaf) {
  const std::uintptr_t address = address_of(allocation.address);
  const std::uint8_t detail = detail_of(allocation, note_followed_allocation(site));
  const Tag tag = log_or_defer(hook, allocation, site, detail);
  if (tag == kLogged) {
    ++this_thread.logged_blocks;
    note_origin(leaf, address, site, session().channel.coarse_time());
    set_tag(leaf, address, tag);
  } else {
    tag_deferred_block(leaf, address, site, tag);
    if (address % 16 != 0) {
      note_odd_start();
    }
  }
  if (allocation.replaces_old_block) {
    charge_pair(site, tag);
  }
}

std::optional<SiteId> site_if_young(Leaf& leaf, std::uintptr_t address, Tag tag,
                                    std::uint8_t time) {
  if (tag == kLogged) {
    const BlockOrigin origin = origin_of(leaf, address);
    const bool is_young = origin.is_known && static_cast<std::uint8_t>(time - origin.born) <= 1;
    return is_young ? std::optional(origin.site) : std::nullopt;
  }
  const std::uint64_t latest =
      this_thread.ring != nullptr ? this_thread.ring->latest_near(address) : 0;
  return latest >> 16 == address ? std::optional(id_at<SiteId>(latest & UINT16_MAX)) : std::nullopt;
}

void log_unlogged(std::uint32_t skipped) {
  const std::uint32_t deferred_so_far = this_thread.deferred_blocks;
  const std::uint32_t deferred =
      deferred_so_far - this_thread.deferred_blocks_reported.exchange(deferred_so_far);
  if (skipped != 0 || deferred != 0) {
    write_entry([&](const Entry& entry) {
      entry.put(HeapKind::kUnlogged, 0, 0, log_time(), skipped, deferred);
    });
  }
}

[[gnu::noinline]] void consider_slowly(const FrameRegisters& hook, const Allocation& allocation,
                                       std::uint64_t key) {
  if (is_in_brief_run(allocation.size)) {
    ++thread_budget.skipped;
  } else if (!skips(key, allocation.size)) {
    if (Leaf* const leaf = leaf_for(address_of(allocation.address))) {
      follow_block(hook, allocation, site_of(key), *leaf);
    } else {
      ++thread_budget.skipped;
    }
  }
  settle_if_due();
}

}  // namespace

[[gnu::noinline, gnu::flatten]] void consider_block(const FrameRegisters& hook,
                                                    const Allocation& allocation,
                                                    std::uint64_t key) {
  if (allocation.replaces_old_block || !defers_quickly(hook, allocation.address, allocation.size,
                                                       allocation.element_size, site_of(key)))
      [[unlikely]] {
    consider_slowly(hook, allocation, key);
  }
}

UnfollowedBlock forget_block(Leaf& leaf, void* block) {
  const std::uintptr_t address = address_of(block);
  const std::uint8_t time = session().channel.coarse_time();
  const Tag tag = exchange_tag(leaf, address, kNotFollowed);
  const std::optional<SiteId> site = site_if_young(leaf, address, tag, time);
  if (site) {
    charge_pair(*site, tag);
  }
  note_release(time);
  if (tag > kLogged) {
    count_deferred_block(tag, &KindCount::released);
  }
  return {.tag = tag, .was_old = !site};
}

void release_block(Leaf& leaf, void* block) {
  if (forget_block(leaf, block).tag == kLogged) {
    log_event(HeapKind::kRelease, 0, address_of(block));
  }
  settle_if_due();
}

void log_counts() { log_unlogged(settle()); }

void on_tick(std::uint64_t time, std::span<const std::uint64_t> addresses,
             const ForeseenStores& stores) {
  if (tracking != Tracking::kOn || !has_kinds()) {
    return;
  }
  std::uintptr_t last_start = 0;
  for (const std::uint64_t address : addresses) {
    std::optional<DeferredBlock> block = deferred_block_at(address);
    if (!block || std::exchange(last_start, block->start) == block->start ||
        (stores.include != nullptr && stores.include(stores.context, address_of(block->place)))) {
      continue;
    }
    const Tag tag = block->tag;
    const bool is_first = (tag & kWasSighted) == 0;
    // If it has changed, another thread has released the block or sighted it.
    if (!is_first || block->place->compare_exchange_strong(block->tag, tag | kWasSighted)) {
      write_entry([&](const Entry& entry) {
        entry.put(HeapKind::kSighted, is_first ? 1 : 0, tag % kWasSighted, time, block->start);
      });
    }
  }
  log_unlogged(0);
  log_kind_counts_if_due();
}

}  // namespace memprof::agent::heap
