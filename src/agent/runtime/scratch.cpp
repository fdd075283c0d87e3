#include "runtime/scratch.h"

#include <atomic>
#include <bit>
#include <new>

#include "runtime/own_memory.h"
#include "runtime/system_call.h"
#include "session.h"
#include "thread.h"

namespace memprof::agent {
namespace {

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
