#include <malloc.h>

#include <cstdlib>

#include "heap/hooks/hook.h"
#include "interpose.h"
#include "lifecycle.h"

namespace memprof::agent::heap {

constinit thread_local Nesting nesting;

bool register_thread() {
  const bool at_work = ensure_started();
  nesting.is_registered = tracking.load() != Tracking::kUndecided;
  if (at_work) {
    adopt_thread();
  }
  return at_work && tracking.load() == Tracking::kOn;
}

void before_release(void* address, const void* caller) {
  if (!is_tracking()) {
    return;
  }
  // The loader frees its record of a library once it has unmapped it. Unlike a hook of dlclose,
  // this also sees the libraries that libc unloads, and comes before another can be loaded.
  if (loader_code.holds(caller) && is_unloading()) {
    forget_frame_rules();
  }
  if (Leaf* const leaf = leaf_if_followed(address_of(address))) {
    release_block(*leaf, address);
  }
}

namespace {

using abi::HeapCall;
using std::size_t;

constinit Next<void*(size_t)> next_malloc{"malloc"};
constinit Next<void*(size_t, size_t)> next_calloc{"calloc"};
constinit Next<void*(void*, size_t)> next_realloc{"realloc"};
constinit Next<void*(void*, size_t, size_t)> next_reallocarray{"reallocarray"};
constinit Next<void*(size_t, size_t)> next_memalign{"memalign"};
constinit Next<int(void**, size_t, size_t)> next_posix_memalign{"posix_memalign"};
constinit Next<void*(size_t, size_t)> next_aligned_alloc{"aligned_alloc"};
constinit Next<void*(size_t)> next_valloc{"valloc"};
constinit Next<void*(size_t)> next_pvalloc{"pvalloc"};
constinit Next<void(void*)> next_free{"free"};

size_t array_bytes(size_t count, size_t element_size) {
  size_t bytes = 0;
  return __builtin_mul_overflow(count, element_size, &bytes) ? SIZE_MAX : bytes;
}

// A block can do that only a few times, so it costs little more than one that is never resized.
bool grows_by_half(Tag old, size_t size) {
  return old > kLogged && size / 3 >= size_of_kind(old) / 2;
}

// A failure leaves the old object alive, so its end is logged afterwards. Even in place, the
// result is a new object.
template <typename Resize>
[[gnu::always_inline]] inline void* hook_resize(void* old, size_t size, size_t element_size,
                                                Resize resize) {
  Leaf* const leaf = is_tracking() ? leaf_if_followed(address_of(old)) : nullptr;
  const UnfollowedBlock block = leaf != nullptr ? forget_block(*leaf, old) : UnfollowedBlock{};
  const std::uint64_t began = block.tag == kLogged ? log_time() : 0;
  return hook_allocation(
      HeapCall::kRealloc, size, element_size,
      [&] {
        void* const address = resize();
        if (leaf != nullptr && address == nullptr && size != 0) {
          set_tag(*leaf, address_of(old), block.tag);
        } else if (block.tag == kLogged) {
          log_released(old, began);
        }
        return address;
      },
      block.was_old && !grows_by_half(block.tag, size));
}

template <typename Function>
[[gnu::always_inline]] inline bool can_pass_through(const Next<Function>& next, size_t size) {
  const HookCaller from = this_call();
  return next.found() != nullptr && !nesting.covered &&
         skips_quickly(site_key(from.caller, from.frame, size));
}

[[gnu::noinline]] void* track_malloc(size_t size) {
  return hook_allocation(HeapCall::kMalloc, size, 0, [&] { return next_malloc(size); });
}

[[gnu::noinline]] void* track_calloc(size_t count, size_t element_size) {
  return hook_allocation(HeapCall::kCalloc, count * element_size, element_size,
                         [&] { return next_calloc(count, element_size); });
}

[[gnu::noinline]] void* track_realloc(void* old, size_t size) {
  return hook_resize(old, size, 0, [&] { return next_realloc(old, size); });
}

[[gnu::noinline]] void track_free(void* address) {
  before_release(address, __builtin_return_address(0));
  next_free(address);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
// The commonest calls first try a way that needs no frame. Either way is a tail call, so what they
// call has the hook's own caller.
MEMPROF_INTERPOSE void* malloc(size_t size) noexcept {
  return can_pass_through(next_malloc, size) ? next_malloc.found()(size) : track_malloc(size);
}

MEMPROF_INTERPOSE void* calloc(size_t count, size_t element_size) noexcept {
  return can_pass_through(next_calloc, count * element_size)
             ? next_calloc.found()(count, element_size)
             : track_calloc(count, element_size);
}

MEMPROF_INTERPOSE void* realloc(void* old, size_t size) noexcept {
  return leaf_if_followed(address_of(old)) == nullptr && can_pass_through(next_realloc, size)
             ? next_realloc.found()(old, size)
             : track_realloc(old, size);
}

MEMPROF_INTERPOSE void* reallocarray(void* old, size_t count, size_t element_size) noexcept {
  return hook_resize(old, array_bytes(count, element_size), element_size,
                     [&] { return next_reallocarray(old, count, element_size); });
}

MEMPROF_INTERPOSE void* memalign(size_t alignment, size_t size) noexcept {
  return hook_allocation(HeapCall::kAligned, size, 0,
                         [&] { return next_memalign(alignment, size); });
}

MEMPROF_INTERPOSE int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  int error = 0;
  hook_allocation(HeapCall::kAligned, size, 0, [&] {
    error = next_posix_memalign(result, alignment, size);
    return error == 0 ? *result : nullptr;
  });
  return error;
}

MEMPROF_INTERPOSE void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return hook_allocation(HeapCall::kAligned, size, 0,
                         [&] { return next_aligned_alloc(alignment, size); });
}

MEMPROF_INTERPOSE void* valloc(size_t size) noexcept {
  return hook_allocation(HeapCall::kAligned, size, 0, [&] { return next_valloc(size); });
}

MEMPROF_INTERPOSE void* pvalloc(size_t size) noexcept {
  return hook_allocation(HeapCall::kAligned, size, 0, [&] { return next_pvalloc(size); });
}

MEMPROF_INTERPOSE void free(void* address) noexcept {
  auto* const next = next_free.found();
  return next != nullptr && releases_quickly(address) ? next(address) : track_free(address);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace memprof::agent::heap
