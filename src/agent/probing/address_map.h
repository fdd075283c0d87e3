#pragma once

#include <cstdint>

#include "memprof/runahead/runahead.h"

// What is mapped where. The recorder names an address by the last mapping that it was told of
// there, so each one is reported as it is found. There are two ways to find one, each with a budget
// of CPU time. Reading the whole map takes half a microsecond for each mapping and disturbs the
// caches, so it is done between bursts. A query about one address is quick enough to be made in the
// middle of one.
namespace memprof::agent::probing {

struct AddressInfo {
  bool is_known = false;
  // Its mapping may have been replaced since, so that the recorder would give it a wrong name.
  bool is_in_doubt = false;
  bool is_code = false;
  bool may_be_read = false;
  bool is_shared = false;  // other processes may map it too

  bool may_be_named() const { return is_known && !is_in_doubt; }
};

// Takes no lock and makes no system call.
AddressInfo look_up(std::uintptr_t address);

// Empty if any of it has changed since it was found. It too takes no lock and makes no system call.
runahead::ReadableMapping readable_mapping_at(std::uint64_t address);

// Asks the kernel, within 3% of the CPU time. Where that fails, or another thread is asking, it
// gives what look_up would, and the whole map is read soon.
AddressInfo query_place(std::uintptr_t address);

// False if there is no memory for it, or no /proc. Many programs end before it is first read.
bool start_address_map();
void inherit_address_map(std::uint64_t version_at_fork);

enum class RefreshCause {
  kFirst,    // only if it has never been read
  kRoutine,  // only if the map is old
  kChanges,  // only if something is in doubt, or a query was not enough
  kData,
  kCode,
};

// Reads the map again, within a budget of 1.5% of the CPU time. It must be on the agent's
// own stack. False if it did nothing, as while another thread is at it.
bool refresh_address_map(RefreshCause need);

// With each tick: adds to the budget, and reports the growth of the brk heap.
void keep_up_address_map(std::uint64_t cpu_time_ns);

}  // namespace memprof::agent::probing
