#include "loader/rebinding.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <string_view>

#include "heap/release_hooks.h"
#include "loader/loaded_objects.h"
#include "runtime/system_call.h"

namespace memprof::agent {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t kCallSlot = R_X86_64_JUMP_SLOT;
#else
constexpr std::uint32_t kCallSlot = R_AARCH64_JUMP_SLOT;
#endif

// To miss one of these could harm the program, or leave a released block its name.
constexpr std::array kVitalFunctions{"free",   "realloc", "munmap",  "mremap",     "mmap",
                                     "mmap64", "prctl",   "syscall", "sigaltstack"};

// It stays true, since a constructor's own dlopen may come between a deep one and its libraries.
constinit std::atomic<bool> has_bound_deeply = false;

// The loader has made the whole pages of the RELRO segment read-only.
bool write_slot(const LoadedSegments& object, std::uintptr_t slot, void* hook) {
  const std::uintptr_t page_bytes = getauxval(AT_PAGESZ);
  const std::uintptr_t page = slot / page_bytes * page_bytes;
  const bool is_read_only = object.holds(page + page_bytes - 1, PT_GNU_RELRO);
  if (!object.holds(slot, PT_LOAD, PF_W) ||
      (is_read_only &&
       failed(system_call(SYS_mprotect, page, page_bytes, PROT_READ | PROT_WRITE)))) {
    return false;
  }
  *pointer_to<void*>(slot) = hook;
  if (is_read_only) {
    system_call(SYS_mprotect, page, page_bytes, PROT_READ);
  }
  return true;
}

bool rebind(const LoadedSegments& object, std::uintptr_t code, const Elf64_Rela& relocation,
            const char* name) {
  void* const hook = has_bound_deeply ? hook_for(name) : heap::release_hook(name);
  if (hook == nullptr || is_defined_before_agent(name)) {
    return true;
  }
  const std::uintptr_t slot = object.bias + relocation.r_offset;
  void* const target = *pointer_to<void*>(slot);
  void* const next = definition_after_agent(name);
  // Until its first call, a lazy slot leads back into its own object.
  const bool is_lazy =
      ELF64_R_TYPE(relocation.r_info) == kCallSlot && object.holds(address_of(target));
  if (next == nullptr || (!is_lazy && target != next)) {
    return true;
  }
  const LookupResult binding = is_lazy ? default_binding(code, name) : LookupResult::kNext;
  if (binding != LookupResult::kNext) {
    return is_harmless(binding, name);
  }
  return write_slot(object, slot, hook) || is_harmless(LookupResult::kUnknown, name);
}

}  // namespace

void expect_deep_binding() { has_bound_deeply = true; }

void* hook_for(const char* name) {
  void* const exported = definition_in_agent(name);
  return exported != nullptr ? exported : heap::release_hook(name);
}

LookupResult default_binding(std::uintptr_t caller, const char* name) {
  return has_bound_deeply && !is_in_initial_object(caller) ? local_binding(name)
                                                           : LookupResult::kNext;
}

bool is_harmless(LookupResult binding, const char* name) {
  const auto is_among = [&](const auto& names) {
    return std::ranges::find(names, std::string_view(name)) != names.end();
  };
  // Another allocator has other blocks.
  const bool releases =
      is_among(heap::kReleaseFunctions) || is_among(std::array{"free", "realloc"});
  return releases ? binding == LookupResult::kElsewhere : !is_among(kVitalFunctions);
}

bool rebind_imports(std::uintptr_t address) {
  const LoadedSegments object = segments_at(address);
  const link_map tables{.l_addr = object.bias,
                        .l_ld = pointer_to<Elf64_Dyn>(object.start_of(PT_DYNAMIC))};
  if (tables.l_ld == nullptr ||
      !(has_bound_deeply || imports_any(tables, heap::kReleaseFunctions))) {
    return true;
  }
  bool is_whole = true;
  for (const std::span<const Elf64_Rela> table : relocations_of(tables)) {
    for (const Elf64_Rela& relocation : table) {
      if (const char* const name = imported_name(tables, relocation)) {
        is_whole &= rebind(object, address, relocation, name);
      }
    }
  }
  return is_whole;
}

bool escapes_rebinding(const link_map& library) {
  static constexpr std::array kStartUp{"__gmon_start__"};
  return (!imports_any(library, kStartUp) || is_defined_before_agent(kStartUp[0])) &&
         (imports_any(library, heap::kReleaseFunctions) ||
          (has_bound_deeply && imports_any(library, kVitalFunctions)));
}

}  // namespace memprof::agent
