#pragma once

#include <cstdint>
#include <optional>

#include "memprof/channel/records.h"

// Reads the process's own /proc maps, from a signal handler if need be.
namespace memprof::agent::probing {

// The mapping's path is followed by a zero, and lasts until the visitor returns.
using MappingVisitor = void (*)(const channel::Mapping& mapping, void* context);

// Visits each mapping, in order of address, and gives the CPU time that it took. Empty if the file
// could not be read to its end. One thread at a time may call it, with every signal blocked.
// The visitor may run on a thread of its own that shares the caller's thread-local storage.
std::optional<std::uint64_t> visit_mappings(MappingVisitor visit, void* context);

// The same, for the one mapping at `address` if there is any, in a time that does not grow with the
// map. Before Linux 6.11 it can find only the first few hundred, where the newest ones are.
std::optional<std::uint64_t> visit_mapping_at(std::uintptr_t address, MappingVisitor visit,
                                              void* context);

// Whether reading it is known to do no more than fault a page in.
bool is_ordinary_memory(const channel::Mapping& mapping);

}  // namespace memprof::agent::probing
