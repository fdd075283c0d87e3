#pragma once

#include <cstdint>
#include <optional>

#include "loader/loaded_objects.h"
#include "memprof/channel/records.h"

// Preloading does not reach two kinds of call, so the agent points them at its hooks itself, in the
// caller's global offset table:
// - those of a library that was loaded with RTLD_DEEPBIND, which looks in libc before the agent;
// - those that release a block through an allocator's own interface, such as sdallocx. To export
//   these would fool a program that finds out which allocator it has from a weak reference.
//
// It is done as each library's start-up code calls __gmon_start__, which is after the library has
// been relocated and before its constructors run.
namespace memprof::agent {

void expect_deep_binding();

// Exported or not. Null if the agent has none.
void* hook_for(const char* name);
// Where the loader finds a function for the code at `caller`, if not in the agent.
LookupResult default_binding(std::uintptr_t caller, const char* name);
// Whether the agent may go on, though calls that are bound so will pass its hook by.
bool is_harmless(LookupResult binding, const char* name);

// For the program or library that holds `address`. False if a call that matters is left as it was.
[[nodiscard]] bool rebind_imports(std::uintptr_t address);

// Looks in the program, and the libraries that have been loaded since the last call, for calls that
// the agent must not miss and would (channel/code_scan.h). It takes the loader's lock.
std::optional<channel::UnsampledReason> examine_new_code();

}  // namespace memprof::agent
