#pragma once

#include <link.h>

#include <array>
#include <cstdint>
#include <span>

// What the dynamic loader has loaded. Unlike dlsym and dladdr, none of this calls malloc or waits
// for a dlopen, so it is safe inside an allocator, a signal handler or the child of a vfork.
namespace memprof::agent {

// The agent's file, as LD_PRELOAD named it.
const char* agent_path();

// The .eh_frame_hdr of the program or library that holds `address`, which also identifies it.
// Null for generated code.
const std::uint8_t* eh_frame_hdr_at(std::uintptr_t address);
// Before glibc 2.35 that needs the loader's lock, which a forked child may have inherited held.
void avoid_loader_lock();

struct CodeRange {
  std::uintptr_t start = 0;
  std::uintptr_t bytes = 0;

  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - start < bytes;
  }
};

CodeRange find_loader_code();

// Whether there is a library that the program did not start with.
bool has_loaded_more();
// Whether dlopen is adding a library at this moment, and whether dlclose is removing one.
inline bool is_loading() { return _r_debug.r_state == r_debug::RT_ADD; }
inline bool is_unloading() { return _r_debug.r_state == r_debug::RT_DELETE; }

// Whether the program itself defines a function, and so hides the agent's.
bool is_defined_before_agent(const char* name);
bool imports_any(const link_map& object, std::span<const char* const> wanted);
// Those that are applied at once, and those of calls, which may be applied lazily.
std::array<std::span<const Elf64_Rela>, 2> relocations_of(const link_map& object);
// Null unless it refers to something that the object does not define.
const char* imported_name(const link_map& object, const Elf64_Rela& relocation);

// Where a search for a function ends.
enum class Binding : std::uint8_t {
  kNext,  // at definition_after_agent
  kElsewhere,
  kUnknown,
};
// For a library that dlopen has loaded, and that looks among its own dependencies first. The one at
// `skipped` is left out. It takes the loader's lock.
Binding local_binding(const char* name, std::uintptr_t skipped = 0);
// For dlsym(RTLD_NEXT) from the code at `caller`. It takes the loader's lock.
Binding binding_after(std::uintptr_t caller, const char* name);
// The program or one of the libraries that it started with.
bool is_in_initial_object(std::uintptr_t code);

// The function that the program would have called without the agent, or null.
void* definition_after_agent(const char* name);
// Null unless the agent hooks it.
void* definition_in_agent(const char* name);
// libc's own, which a preloaded library such as libfaketime cannot replace.
void* definition_in_libc(const char* name);
// Of a function or variable in any object with a dynamic section, or null.
void* definition_in(const link_map& object, const char* name);

// Withdraws those of the agent's own exports that nothing after it defines, so that libraries
// loaded later bind as they would without the agent.
void hide_exports_without_successor(std::span<const char* const> names);

}  // namespace memprof::agent
