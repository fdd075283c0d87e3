#pragma once

#include <cstdint>

// What is mapped where, as /proc last gave it. Each new mapping is reported to the recorder as it
// is found. Looking up takes no lock and makes no system call.
namespace memprof::agent::probing {

struct Place {
  bool is_known = false;
  // Its mapping may have been replaced since, so that the recorder would give it a wrong name.
  bool is_in_doubt = false;
  bool is_code = false;
  bool may_be_read = false;
};

Place look_up(std::uintptr_t address);

// False if there is no memory for it.
bool start_address_map();
void inherit_address_map(std::uint64_t version_at_fork);

enum class Need {
  kRoutine,  // only if the map is old
  kChanges,  // only if something is in doubt
  kData,
  kCode,
};

// Reads the map again, within a budget of 1.5% of the CPU time. Every signal must be
// blocked. False if it did nothing, as while another thread is at it.
bool refresh_address_map(Need need);

// With each tick: adds to the budget, and reports the growth of the brk heap.
void keep_up_address_map(std::uint64_t cpu_time_ns);

}  // namespace memprof::agent::probing
