#include "runtime/own_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <new>

#include "limits/memory_limits.h"
#include "runtime/system_call.h"
#include "session.h"
#include "thread.h"

namespace memprof::agent {
namespace {

// The first is enough for a program with one thread.
constexpr std::size_t kSmallestChunkBytes = 12 << 20;
constexpr std::size_t kLargestChunkBytes = 512 << 20;

struct Chunk {
  std::atomic<std::uintptr_t> start;  // zero until the rest is set
  std::uintptr_t end;
  std::atomic<std::uintptr_t> unused;  // where that part begins
};

constinit std::array<Chunk, 128> chunks{};
constinit std::atomic<std::size_t> chunk_count = 0;
constinit std::atomic<std::size_t> all_bytes = 0;
constinit std::atomic<std::size_t> private_bytes = 0;

std::size_t chunks_in_use() { return std::min(chunk_count.load(), chunks.size()); }

void count_bytes(std::size_t bytes, bool is_private) {
  all_bytes += bytes;
  private_bytes += is_private ? bytes : 0;
  make_room_in_limits();
}

void add_chunk(std::uintptr_t start, std::size_t bytes, std::size_t used_bytes) {
  if (const std::size_t index = chunk_count++; index < chunks.size()) {
    chunks[index].end = start + bytes;
    chunks[index].unused = start + used_bytes;
    chunks[index].start = start;
  }
}

long map_anonymous(std::size_t bytes) {
  return system_call(SYS_mmap, nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

// After mlockall(MCL_FUTURE) a new mapping is locked and filled, but one that grows stays as it is.
long map_unlocked(std::size_t bytes) {
  const std::size_t page_bytes = whole_pages(1);
  const long seed = map_anonymous(page_bytes);
  if (failed(seed)) {
    return seed;
  }
  system_call(SYS_munlock, seed, page_bytes);
  const long grown = system_call(SYS_mremap, seed, page_bytes, bytes, MREMAP_MAYMOVE);
  if (failed(grown)) {
    system_call(SYS_munmap, seed, page_bytes);
  }
  return grown;
}

// Blocks are kept for reuse. The child of a vfork that execs never gives its block back, so a block
// notes who took it.
struct alignas(16) Block {
  Block* next;
  std::size_t bytes;
  std::atomic<const ThreadState*> thread;  // null while it is free
  long pid;
};

constinit std::atomic<Block*> blocks = nullptr;
constinit const ThreadState unregistered_thread;

}  // namespace

void* allocate_pages(std::size_t bytes) {
  bytes = whole_pages(bytes);
  for (std::size_t index = chunks_in_use(); index-- > 0;) {
    Chunk& chunk = chunks[index];
    for (std::uintptr_t at = chunk.unused;
         chunk.start != 0 && at != 0 && bytes <= chunk.end - at;) {
      if (chunk.unused.compare_exchange_weak(at, at + bytes)) {
        return pointer_to<void>(at);
      }
    }
  }
  if (chunks_in_use() == chunks.size()) {
    return nullptr;
  }
  const std::size_t chunk_bytes = std::max(
      bytes, std::clamp(whole_pages(private_bytes / 2), kSmallestChunkBytes, kLargestChunkBytes));
  count_bytes(chunk_bytes, true);
  const long start =
      locks_future_mappings() ? map_unlocked(chunk_bytes) : map_anonymous(chunk_bytes);
  if (failed(start)) {
    count_bytes(-chunk_bytes, true);
    return nullptr;
  }
  system_call(SYS_madvise, start, chunk_bytes, MADV_NOHUGEPAGE);
  add_chunk(static_cast<std::uintptr_t>(start), chunk_bytes, bytes);
  return pointer_to<void>(static_cast<std::uintptr_t>(start));
}

void note_own_mapping(const void* start, std::size_t bytes, bool is_private) {
  count_bytes(bytes, is_private);
  add_chunk(address_of(start), bytes, bytes);
}

OwnMapping own_mapping_from(std::uintptr_t address) {
  OwnMapping lowest{UINTPTR_MAX, UINTPTR_MAX};
  for (std::size_t index = 0; index < chunks_in_use(); ++index) {
    const std::uintptr_t start = chunks[index].start;
    if (start != 0 && start < lowest.start && chunks[index].end > address) {
      lowest = {start, chunks[index].end};
    }
  }
  return lowest;
}

std::size_t own_bytes() { return all_bytes; }

std::size_t own_private_bytes() { return private_bytes; }

Scratch::Scratch(std::size_t bytes) {
  const ThreadState* const thread =
      current_thread != nullptr ? current_thread : &unregistered_thread;
  const long pid = system_call(SYS_getpid);
  for (Block* block = blocks; block != nullptr; block = block->next) {
    const ThreadState* holder = block->thread;
    // A thread runs again only once the child of its vfork has gone its own way.
    const bool is_left_over =
        holder == current_thread && block->pid != pid && block->pid != session().pid;
    if (block->bytes >= bytes && (holder == nullptr || is_left_over) &&
        block->thread.compare_exchange_strong(holder, thread)) {
      block->pid = pid;
      data_ = reinterpret_cast<char*>(block + 1);
      return;
    }
  }
  const std::size_t whole = std::bit_ceil(std::max(sizeof(Block) + bytes, kSmallestPageBytes));
  if (void* const memory = allocate_pages(whole)) {
    auto* const block = new (memory) Block{blocks, whole - sizeof(Block), thread, pid};
    while (!blocks.compare_exchange_weak(block->next, block)) {
    }
    data_ = reinterpret_cast<char*>(block + 1);
  }
}

Scratch::~Scratch() {
  if (data_ != nullptr) {
    reinterpret_cast<Block*>(data_)[-1].thread = nullptr;
  }
}

}  // namespace memprof::agent
