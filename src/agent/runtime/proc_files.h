#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "memprof/channel/records.h"

// Reads the process's own files in /proc, from a signal handler if need be. What goes through
// with_own_descriptors fails unless it is called on the agent's own stack.
namespace memprof::agent {

// Calls the function where it can open a file unnoticed. That may be on a thread of its own, which
// shares the caller's thread-local storage. False if it could not.
bool with_own_descriptors(void (*function)(void*), void* argument);

// By one read, through a descriptor of the calling thread's. Empty if it fails.
std::string_view read_small_file(const char* path, std::span<char> room);

struct FirstThread {
  bool is_traced = false;
  bool has_ended = false;
  std::uint64_t blocked_signals = 0;
};

std::optional<FirstThread> read_first_thread();

// The mapping's path is followed by a zero, and lasts until the visitor returns.
using MappingVisitor = void (*)(const channel::MappingRecord& mapping, void* context);

// Visits each mapping, in order of address, and gives the CPU time that it took. Empty if the file
// could not be read to its end. The visitor is called as by with_own_descriptors.
std::optional<std::uint64_t> visit_mappings(MappingVisitor visit, void* context);

// The same, for the one mapping at `address` if there is any, in a time that does not grow with the
// map. Before Linux 6.11 it can find only the first few hundred, where the newest ones are.
std::optional<std::uint64_t> visit_mapping_at(std::uintptr_t address, MappingVisitor visit,
                                              void* context);

// Whether reading it is known to do no more than fault a page in.
bool is_ordinary_memory(const channel::MappingRecord& mapping);

}  // namespace memprof::agent
