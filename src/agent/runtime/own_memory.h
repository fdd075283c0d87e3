#pragma once

#include <cstddef>
#include <cstdint>

// The agent's memory, none of which comes from the program's allocator. It is taken from the kernel
// in a few growing chunks, so that it uses up next to none of vm.max_map_count, and so that the
// program's limits and locks can leave it out (memory_limits.h). All is safe in a signal handler.
namespace memprof::agent {

// Whole zeroed pages that cost nothing until they are touched, or null. They are never given back.
void* allocate_pages(std::size_t bytes);

// For a mapping that was made in another way.
void note_own_mapping(const void* start, std::size_t bytes, bool is_private);

struct OwnMapping {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
};

// The lowest that ends above `address`. If there is none, it starts at the highest address.
OwnMapping own_mapping_from(std::uintptr_t address);

// Of address space, and of the part of that which RLIMIT_DATA counts.
std::size_t own_bytes();
std::size_t own_private_bytes();

// Memory for the length of a call, where malloc is out of bounds and the stack may be small.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Aligned for pointers. Null if there was no memory.
  char* data() const { return data_; }

 private:
  char* data_ = nullptr;
};

}  // namespace memprof::agent
