#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

// The agent's life in a process. It starts at its constructor or at the first hook that is called,
// attaches to the recorder, and starts heap tracking (heap/) and ticks (probing/) if they are asked
// for. It follows threads and forks, and passes itself on to new programs (exec/). If it could harm
// the program, or miss a call that matters (limits/, loader/), it retires and passes all calls on.
namespace memprof::agent {

// Attaches to the recorder if that has not been tried, and says whether the agent is at work.
// Other libraries' constructors run before the agent's, so any hook may be the first to call this.
// It never calls malloc, and gives false while it is itself under way or libc is not yet set up.
bool ensure_started();

// Gives the calling thread its state if it has none, as when libc made it for its own purposes.
// It never calls malloc. It does nothing in a thread that has already ended.
void adopt_thread();

// Whether this is a child of vfork or clone that shares its parent's memory and thread-local
// storage. It costs a system call.
bool is_borrowing_memory();

// For the hooks of mmap and mremap, around the real call. A device may be about to take addresses
// that held ordinary memory, so run-ahead waits. `address` is MAP_FAILED if the call failed.
// What the first gives goes to the second.
[[nodiscard]] bool before_mapping(int flags, int fd);
void after_mapping(void* address, std::size_t bytes, int flags, bool held_bursts);
void after_remapping(void* old_address, void* address, std::size_t bytes);
void after_unmapping(void* address, std::size_t bytes);

// Marks a thread from before a call that maps memory until the address map has heard of the result.
// A tick that falls in a system call is delivered as the call returns, so its burst can reach the
// new mapping while the map still has the old one.
class MappingCall {
 public:
  MappingCall() { mark(true); }
  // Private anonymous memory in a free place needs no mark: an old name there is already in doubt.
  explicit MappingCall(int mmap_flags) {
    mark((mmap_flags & (MAP_TYPE | MAP_ANONYMOUS | MAP_FIXED)) != (MAP_PRIVATE | MAP_ANONYMOUS));
  }
  MappingCall(const MappingCall&) = delete;
  MappingCall& operator=(const MappingCall&) = delete;
  ~MappingCall() { mark(false); }

  static bool is_under_way() { return is_marked; }

 private:
  static void mark(bool value) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    is_marked = value;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  static constinit inline thread_local bool is_marked = false;
};

// Makes sure that the recorder has been told of the mappings that hold this code.
void announce_code(std::span<const std::uint64_t> addresses);
// When the loader is adding a library. It may be called many times for each.
void before_new_code_runs();
// Once the program or library that holds `code` has been relocated.
void before_constructors(std::uintptr_t code);
// Before the program gives up its right to open the files that the agent would open later.
void before_losing_files();

}  // namespace memprof::agent

// Heap tracking defines these. All but the first two are called only if the recorder asked for it.
namespace memprof::agent::heap {

// Once for each program, inside ensure_started, with the channel attached if `wanted`.
void on_process_start(bool wanted);
// Before anything may be bound to the agent's operators new and delete that the program did not
// start with. See hide_exports_without_successor. Only the first call does anything.
void hide_needless_operators();
// From the agent's constructor, where no allocator is in the middle of a call.
void before_main();
// On the thread, before its start routine. The stack's bounds are zero where they are not known.
// Also for the first thread, and from adopt_thread.
void on_thread_start(std::uintptr_t stack_low, std::uintptr_t stack_high);
// On the thread, in the last round of its key destructors. libc may still call free afterwards.
void on_thread_exit();
void on_process_exit();
// Around fork, _Fork and a clone that copies memory. No lock may be taken: it may be in a handler.
void before_fork();
void after_fork_in_parent();
void after_fork_in_child();
// Before memory is unmapped other than through munmap or mremap.
void on_raw_unmap(void* address, std::size_t bytes);
// A burst can run through a release and into the block's next life, yet its samples have the tick's
// time. So the thread's log is told of the calls that a burst has foreseen, before that is stamped.
// The hooks store to the marker as each entry of the log begins and ends.
std::uintptr_t entry_marker();
void on_burst(std::uint32_t stores_to_marker);
// Where a tick's burst has stored. Both are null if it had none.
struct ForeseenStores {
  bool (*include)(const void* context, std::uintptr_t address) = nullptr;
  const void* context = nullptr;
};
// Before a tick's samples are sent, with their time and any address that they may have.
void on_tick(std::uint64_t time, std::span<const std::uint64_t> addresses,
             const ForeseenStores& stores);
// A seccomp filter or prctl is about to make the clock unreadable. Nothing more may be logged.
void stop_for_good();

}  // namespace memprof::agent::heap
