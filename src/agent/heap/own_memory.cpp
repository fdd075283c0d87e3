#include "heap/own_memory.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "heap/loaded_objects.h"

namespace memprof::agent::heap {

constinit thread_local bool allocates_for_agent = false;
alignas(16) constinit std::array<std::byte, 32 << 10> own_memory{};

namespace {

// It holds the block's size, and keeps malloc's alignment.
constexpr std::size_t kHeaderBytes = 16;

constinit std::size_t own_bytes_used = 0;

}  // namespace

// The blocks must come back to the agent's hooks.
OwnAllocations::OwnAllocations() {
  allocates_for_agent = !is_defined_before_agent("free") && !is_defined_before_agent("realloc");
}

OwnAllocations::~OwnAllocations() { allocates_for_agent = false; }

void* allocate_own_block(std::size_t size) {
  if (size >= own_memory.size() || own_bytes_used + size + 2 * kHeaderBytes > own_memory.size()) {
    return nullptr;
  }
  std::byte* const header = &own_memory[own_bytes_used];
  std::memcpy(header, &size, sizeof size);
  own_bytes_used += (size / kHeaderBytes + 2) * kHeaderBytes;
  return header + kHeaderBytes;
}

void* resize_own_block(void* block, std::size_t size) {
  std::size_t old_size = 0;
  std::memcpy(&old_size, static_cast<std::byte*>(block) - kHeaderBytes, sizeof old_size);
  void* const resized = std::malloc(size);
  return resized == nullptr ? nullptr : std::memcpy(resized, block, std::min(size, old_size));
}

}  // namespace memprof::agent::heap
