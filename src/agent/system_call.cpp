#include "system_call.h"

#include <sys/mman.h>

namespace memprof::agent {

void* map_memory(std::size_t bytes) {
  const long address = system_call(SYS_mmap, nullptr, bytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return failed(address) ? nullptr : pointer_to<void>(static_cast<std::uintptr_t>(address));
}

void unmap_memory(void* memory, std::size_t bytes) { system_call(SYS_munmap, memory, bytes); }

}  // namespace memprof::agent
