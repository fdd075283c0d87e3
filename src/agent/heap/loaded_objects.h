#pragma once

#include <cstdint>
#include <span>

// What the dynamic loader has loaded. Unlike dlsym and dladdr, none of this calls malloc, so it is
// safe inside an allocator.
namespace memprof::agent::heap {

// The .eh_frame_hdr of the program or library that holds `address`, which also identifies it.
// Null for generated code.
const std::uint8_t* eh_frame_hdr_at(std::uintptr_t address);
// Before glibc 2.35 that needs the loader's lock, which a forked child may have inherited held.
void avoid_loader_lock();

// Whether dlclose is removing a library at this moment.
bool is_unloading();

// Whether the program itself defines a function, and so hides the agent's.
bool is_defined_before_agent(const char* name);
// The function that the program would have called without the agent, or null.
void* definition_after_agent(const char* name);

// Withdraws those of the agent's own exports that nothing after it defines, so that libraries
// loaded later bind as they would without the agent.
void hide_exports_without_successor(std::span<const char* const> names);

}  // namespace memprof::agent::heap
