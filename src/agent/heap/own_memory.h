#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// What libc allocates on the agent's behalf, as dlopen does, comes from here. From the program's
// allocator it would move the program's own blocks, and with them the cache lines that they share.
namespace memprof::agent::heap {

// While one exists, the thread's calls of malloc and calloc are the agent's. For start-up only.
class OwnAllocations {
 public:
  OwnAllocations();
  OwnAllocations(const OwnAllocations&) = delete;
  OwnAllocations& operator=(const OwnAllocations&) = delete;
  ~OwnAllocations();
};

extern constinit thread_local bool allocates_for_agent;
alignas(16) extern constinit std::array<std::byte, 32 << 10> own_memory;

inline bool is_own_block(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) -
             reinterpret_cast<std::uintptr_t>(own_memory.data()) <
         own_memory.size();
}

// Zeroed, and never reused. Null if there is no more room.
void* allocate_own_block(std::size_t size);
// realloc for such a block. Outside an OwnAllocations, the result is the program's allocator's.
void* resize_own_block(void* block, std::size_t size);

}  // namespace memprof::agent::heap
