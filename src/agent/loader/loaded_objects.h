#pragma once

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "runtime/system_call.h"

// What the dynamic loader has loaded. Unlike dlsym and dladdr, none of this calls malloc. What does
// not take the loader's lock is safe in an allocator, a signal handler or the child of a vfork.
namespace memprof::agent {

// The agent's file, as LD_PRELOAD named it.
const char* agent_path();

// Calls `visit` for each object until it gives true, under the loader's lock.
template <typename Visit>
bool any_loaded_object(Visit visit) {
  const auto call = [](dl_phdr_info* info, std::size_t /*size*/, void* context) {
    return (*static_cast<Visit*>(context))(*info) ? 1 : 0;
  };
  return dl_iterate_phdr(call, &visit) != 0;
}

// No library comes or goes meanwhile. `work` is told how many objects the loader has ever added.
template <typename Work>
void with_loader_lock(Work work) {
  any_loaded_object([&](const dl_phdr_info& first) {
    work(first.dlpi_adds);
    return true;
  });
}

// An object's program headers.
struct LoadedSegments {
  std::uintptr_t bias = 0;
  std::span<const Elf64_Phdr> headers;

  bool holds(std::uintptr_t address, std::uint32_t type = PT_LOAD, std::uint32_t flags = 0) const {
    return std::ranges::any_of(headers, [&](const Elf64_Phdr& segment) {
      return segment.p_type == type && (segment.p_flags & flags) == flags &&
             address - (bias + segment.p_vaddr) < segment.p_memsz;
    });
  }
  // Zero if there is none.
  std::uintptr_t start_of(std::uint32_t type) const {
    const auto found = std::ranges::find(headers, type, &Elf64_Phdr::p_type);
    return found != headers.end() ? bias + found->p_vaddr : 0;
  }
};

// It has no headers if no object holds `address`. It takes the loader's lock.
LoadedSegments segments_at(std::uintptr_t address);

// Zero if the object's dynamic section has no such entry.
Elf64_Xword dynamic_value(const link_map& object, Elf64_Sxword tag);

// The loader relocates a dynamic section unless it is read-only, as the vDSO's is.
template <typename T>
T* dynamic_table(const link_map& object, Elf64_Sxword tag) {
  const Elf64_Addr address = dynamic_value(object, tag);
  return pointer_to<T>(address != 0 && address < object.l_addr ? address + object.l_addr : address);
}

struct LoadedTables {
  std::uintptr_t start = 0;  // of a program or library; zero for generated code
  std::uintptr_t bias = 0;
  std::uintptr_t eh_frame_hdr = 0;  // zero if it has none
  std::uintptr_t dynamic = 0;
};

// Of the object that holds `address`.
LoadedTables tables_at(std::uintptr_t address);
#if defined(DLFO_EH_SEGMENT_TYPE)
inline constexpr bool kFindsTablesWithoutLock = true;
#else
inline constexpr bool kFindsTablesWithoutLock = false;
#endif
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
enum class LookupResult : std::uint8_t {
  kNext,  // at definition_after_agent
  kElsewhere,
  kUnknown,
};
// For a library that dlopen has loaded, and that looks among its own dependencies first. The one at
// `skipped` is left out. It takes the loader's lock.
LookupResult local_binding(const char* name, std::uintptr_t skipped = 0);
// For dlsym(RTLD_NEXT) from the code at `caller`. It takes the loader's lock.
LookupResult binding_after(std::uintptr_t caller, const char* name);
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
