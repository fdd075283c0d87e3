#include "memprof/base/huge_vector.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

#include "memprof/base/bytes.h"

namespace memprof {
namespace {

constexpr std::size_t kHugePageBytes = 2 << 20;

}  // namespace

// Mapped apart from malloc's heap, so that a table which has grown gives its old pages back.
void* allocate_on_huge_pages(std::size_t bytes) {
  if (bytes < kHugePageBytes) {
    return ::operator new(bytes);
  }
  const std::size_t size = round_up(bytes, kHugePageBytes);
  void* const mapped = ::mmap(nullptr, size + kHugePageBytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    throw std::bad_alloc();
  }
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapped) % kHugePageBytes;
  std::byte* const block = static_cast<std::byte*>(mapped) + lead;
  ::munmap(mapped, lead);
  ::munmap(block + size, kHugePageBytes - lead);
  ::madvise(block, size, MADV_HUGEPAGE);
  return block;
}

void free_from_huge_pages(void* block, std::size_t bytes) noexcept {
  if (bytes < kHugePageBytes) {
    ::operator delete(block);
  } else {
    ::munmap(block, round_up(bytes, kHugePageBytes));
  }
}

}  // namespace memprof
