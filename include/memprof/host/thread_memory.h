#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/host/host_paths.h"

// Where a running thread keeps its stack and its thread-local storage, as glibc lays them out. The
// thread is not stopped, and nothing is written. These need the permission that a debugger needs,
// and give nothing for what they cannot read or do not recognise.
namespace memprof::host {

struct ThreadMemory {
  std::uint64_t thread_pointer = 0;
  // The start of what the library took for the thread, at whose top is its static thread-local
  // storage. Zero for a first thread, whose stack the kernel made.
  std::uint64_t block_start = 0;
};

std::optional<ThreadMemory> read_thread_memory(const HostPaths& paths, pid_t tid);

// One module's thread-local variables. They are at the same offset in every thread of a process.
struct TlsBlock {
  std::uint64_t offset = 0;  // from the thread pointer; it wraps if the block is below
  std::uint64_t size = 0;
  std::uint64_t module_address = 0;
};

// Of the program, and of the libraries that it started with.
std::vector<TlsBlock> read_tls_blocks(const HostPaths& paths, pid_t tid,
                                      std::uint64_t thread_pointer);

// The part of a thread's descriptor that is certain, from the thread pointer.
TlsBlock thread_descriptor();

}  // namespace memprof::host
