#include "loader/rebinding.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <string_view>

#include "heap/hooks/release_hooks.h"
#include "loader/loaded_objects.h"
#include "memprof/channel/code_scan.h"
#include "memprof/freestanding/eligibility.h"
#include "runtime/system_call.h"
#include "session.h"

namespace memprof::agent {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t kCallSlot = R_X86_64_JUMP_SLOT;
#else
constexpr std::uint32_t kCallSlot = R_AARCH64_JUMP_SLOT;
#endif

// To miss one of these could harm the program, or leave a released block its name.
constexpr std::array kVitalFunctions{"free",   "realloc",  "munmap", "mremap",  "mmap",
                                     "mmap64", "mprotect", "prctl",  "syscall", "sigaltstack"};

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

// Whether a library has calls to rebind, and no start-up code that will lead to rebind_imports.
bool escapes_rebinding(const link_map& library) {
  static constexpr std::array kStartUp{"__gmon_start__"};
  return (!imports_any(library, kStartUp) || is_defined_before_agent(kStartUp[0])) &&
         (imports_any(library, heap::kReleaseFunctions) ||
          (has_bound_deeply && imports_any(library, kVitalFunctions)));
}

// The loader counts the objects that it has ever added, and puts new ones last.
constinit std::uint64_t adds_examined = 0;
constinit bool has_waited_in_vain = false;

// The loader has no name for the program, and procfs has the wrong one if the loader was run
// itself.
const char* path_of(const link_map& object) {
  if (*object.l_name != '\0' || !freestanding::was_started_through_loader()) {
    return object.l_name;
  }
  return pointer_to<const char>(getauxval(AT_EXECFN));
}

// If the user insists, no file is hazardous. The recorder is then only shown those that come late.
bool is_hazardous(const char* name) {
  struct stat status{};
  if ((session().settings.insists && !session().was_at_work) || has_waited_in_vain ||
      channel::is_exempt_from_scan(name) ||
      failed(system_call(SYS_newfstatat, AT_FDCWD, *name != '\0' ? name : "/proc/self/exe", &status,
                         0))) {
    return false;
  }
  const std::optional<bool> verdict = channel::request_scan(
      session().channel.header(), session().pid, channel::file_key(status), name);
  has_waited_in_vain = !verdict;
  return verdict.value_or(false);
}

// The program itself is rebound as the agent starts.
bool bypasses_hooks(const link_map& object) {
  return object.l_prev != nullptr && !channel::is_exempt_from_scan(object.l_name) &&
         escapes_rebinding(object);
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

std::optional<channel::UnsampledReason> examine_new_code() {
  std::optional<channel::UnsampledReason> found;
  with_loader_lock([&](std::uint64_t adds) {
    const link_map* object = _r_debug.r_map;
    while (adds != adds_examined && object->l_next != nullptr) {
      object = object->l_next;
    }
    for (; adds_examined < adds && object != nullptr; ++adds_examined, object = object->l_prev) {
      if (is_hazardous(path_of(*object))) {
        found = channel::UnsampledReason::kOwnSystemCalls;
      } else if (bypasses_hooks(*object)) {
        found = channel::UnsampledReason::kBypassesHooks;
      }
    }
    adds_examined = adds;
  });
  return found;
}

}  // namespace memprof::agent
