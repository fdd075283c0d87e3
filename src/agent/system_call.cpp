#include "system_call.h"

#include <sys/mman.h>

#include <atomic>

namespace memprof::agent {
namespace {

constinit std::atomic<std::uint64_t> forbidden_calls[kSystemCallLimit / 64] = {};

std::uint64_t bit_of_call(long number) { return std::uint64_t{1} << (number % 64); }

}  // namespace

bool may_call(long number) {
  return (forbidden_calls[number / 64].load(std::memory_order_relaxed) & bit_of_call(number)) == 0;
}

void forbid_call(long number) { forbidden_calls[number / 64].fetch_or(bit_of_call(number)); }

void* map_memory(std::size_t bytes) {
  const long address = system_call(SYS_mmap, nullptr, bytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return failed(address) ? nullptr : reinterpret_cast<void*>(address);
}

void unmap_memory(void* memory, std::size_t bytes) { system_call(SYS_munmap, memory, bytes); }

}  // namespace memprof::agent
