#include <sys/mman.h>

#include <cstdarg>

#include "heap/hooks/hook.h"
#include "heap/hooks/linked_jemalloc.h"
#include "interpose.h"
#include "lifecycle.h"
#include "loader/generated_code.h"
#include "runtime/own_stack.h"

namespace memprof::agent::heap {
namespace {

using std::size_t;
using Mmap = void*(void*, size_t, int, int, int, off_t);

constinit Next<Mmap> next_mmap{"mmap"};
constinit Next<Mmap> next_mmap64{"mmap64"};
constinit Next<int(void*, size_t)> next_munmap{"munmap"};
constinit Next<void*(void*, size_t, size_t, int, ...)> next_mremap{"mremap"};
constinit Next<void()> any_malloc{"malloc"};

constexpr int kDontUnmap = 4;  // MREMAP_DONTUNMAP, which older headers lack

// An allocator also maps arenas outside any hook: from its constructor, its background threads and
// its own interface. If it is linked in, its calls cannot be told from the program's.
bool is_for_allocator(void* caller) {
  const auto object_at = [](auto* code) {
    return tables_at(reinterpret_cast<std::uintptr_t>(code)).start;
  };
  const std::uintptr_t allocator =
      has_linked_jemalloc() ? tables_at(getauxval(AT_ENTRY)).start : object_at(any_malloc.get());
  return nesting.covered || object_at(caller) == allocator;
}

[[gnu::always_inline]] inline void* hook_mmap(Next<Mmap>& next, void* hint, size_t size,
                                              int protection, int flags, int fd, off_t offset) {
  void* const caller = __builtin_return_address(0);
  before_protecting(protection, caller);
  const bool tracked = is_tracking();
  const MappingCall call(flags);
  const bool held_bursts = before_mapping(flags, fd);
  void* const address = next(hint, size, protection, flags, fd, offset);
  const FrameRegisters frame = this_frame();
  with_ample_stack([&] {
    after_mapping(address, size, flags, held_bursts);
    if (!tracked || address == MAP_FAILED) {
      return;
    }
    if ((flags & MAP_ANONYMOUS) != 0 && !is_for_allocator(caller)) {
      log_mapping(frame, address, size);
    } else {
      log_unmap(address, whole_pages(size));
    }
  });
  return address;
}

}  // namespace

// Nothing else makes munmap fail, short of a sealed mapping or the limit on their number.
void on_raw_unmap(void* address, size_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  if (address != nesting.remapping && is_tracking() && whole_pages(start) == start &&
      start + whole_pages(bytes) > start) {
    log_unmap(address, whole_pages(bytes));
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
MEMPROF_INTERPOSE void* mmap(void* hint, size_t size, int protection, int flags, int fd,
                             off_t offset) noexcept {
  return hook_mmap(next_mmap, hint, size, protection, flags, fd, offset);
}

MEMPROF_INTERPOSE void* mmap64(void* hint, size_t size, int protection, int flags, int fd,
                               off64_t offset) noexcept {
  return hook_mmap(next_mmap64, hint, size, protection, flags, fd, offset);
}

MEMPROF_INTERPOSE int munmap(void* address, size_t size) noexcept {
  on_raw_unmap(address, size);
  const int result = next_munmap(address, size);
  if (result == 0) {
    after_unmapping(address, size);
  }
  return result;
}

MEMPROF_INTERPOSE void* mremap(void* old, size_t old_size, size_t size, int flags, ...) noexcept {
  void* target = nullptr;
  if ((flags & (MREMAP_FIXED | kDontUnmap)) != 0) {
    std::va_list rest;
    va_start(rest, flags);
    target = va_arg(rest, void*);
    va_end(rest);
  }
  const std::uint64_t began = is_tracking() ? log_time() : 0;
  const MappingCall call;
  nesting.remapping = old;  // tcmalloc's mremap calls syscall, which is hooked too
  void* const address = next_mremap(old, old_size, size, flags, target);
  nesting.remapping = nullptr;
  after_remapping(old, address, size);
  if (began != 0 && address != MAP_FAILED) {
    const size_t unmapped = (flags & kDontUnmap) != 0 ? 0 : whole_pages(old_size);
    log_remap(this_frame(), old, unmapped, address, size, began);
  }
  return address;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace memprof::agent::heap
