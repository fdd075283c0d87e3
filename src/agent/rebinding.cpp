#include "rebinding.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <string_view>

#include "heap/release_hooks.h"
#include "loaded_objects.h"
#include "system_call.h"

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

struct Object {
  std::uintptr_t wanted_address;
  link_map map{};
  std::span<const Elf64_Phdr> segments;

  bool has_in(std::uint32_t type, std::uint32_t flags, std::uintptr_t address) const {
    return std::ranges::any_of(segments, [&](const Elf64_Phdr& segment) {
      return segment.p_type == type && (segment.p_flags & flags) == flags &&
             address - (map.l_addr + segment.p_vaddr) < segment.p_memsz;
    });
  }
};

int take_if_wanted(dl_phdr_info* info, std::size_t /*size*/, void* context) {
  auto& object = *static_cast<Object*>(context);
  object.map.l_addr = info->dlpi_addr;
  object.segments = {info->dlpi_phdr, info->dlpi_phnum};
  const auto dynamic = std::ranges::find(object.segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
  if (dynamic == object.segments.end() || !object.has_in(PT_LOAD, 0, object.wanted_address)) {
    return 0;
  }
  object.map.l_ld = pointer_to<Elf64_Dyn>(info->dlpi_addr + dynamic->p_vaddr);
  return 1;
}

// The loader has made the whole pages of the RELRO segment read-only.
bool write_slot(const Object& object, std::uintptr_t slot, void* hook) {
  const std::uintptr_t page_bytes = getauxval(AT_PAGESZ);
  const std::uintptr_t page = slot / page_bytes * page_bytes;
  const bool is_read_only = object.has_in(PT_GNU_RELRO, 0, page + page_bytes - 1);
  if (!object.has_in(PT_LOAD, PF_W, slot) ||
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

bool rebind(const Object& object, const Elf64_Rela& relocation, const char* name) {
  void* const hook = has_bound_deeply ? hook_for(name) : heap::release_hook(name);
  if (hook == nullptr || is_defined_before_agent(name)) {
    return true;
  }
  const std::uintptr_t slot = object.map.l_addr + relocation.r_offset;
  void* const target = *pointer_to<void*>(slot);
  void* const next = definition_after_agent(name);
  // Until its first call, a lazy slot leads back into its own object.
  const bool is_lazy =
      ELF64_R_TYPE(relocation.r_info) == kCallSlot && object.has_in(PT_LOAD, 0, address_of(target));
  if (next == nullptr || (!is_lazy && target != next)) {
    return true;
  }
  const Binding binding = is_lazy ? default_binding(object.wanted_address, name) : Binding::kNext;
  if (binding != Binding::kNext) {
    return is_harmless(binding, name);
  }
  return write_slot(object, slot, hook) || is_harmless(Binding::kUnknown, name);
}

}  // namespace

void expect_deep_binding() { has_bound_deeply = true; }

void* hook_for(const char* name) {
  void* const exported = definition_in_agent(name);
  return exported != nullptr ? exported : heap::release_hook(name);
}

Binding default_binding(std::uintptr_t caller, const char* name) {
  return has_bound_deeply && !is_in_initial_object(caller) ? local_binding(name) : Binding::kNext;
}

bool is_harmless(Binding binding, const char* name) {
  const auto is_among = [&](const auto& names) {
    return std::ranges::find(names, std::string_view(name)) != names.end();
  };
  // Another allocator has other blocks.
  const bool releases =
      is_among(heap::kReleaseFunctions) || is_among(std::array{"free", "realloc"});
  return releases ? binding == Binding::kElsewhere : !is_among(kVitalFunctions);
}

bool rebind_imports(std::uintptr_t address) {
  Object object{.wanted_address = address};
  if (dl_iterate_phdr(take_if_wanted, &object) == 0 ||
      !(has_bound_deeply || imports_any(object.map, heap::kReleaseFunctions))) {
    return true;
  }
  bool is_whole = true;
  for (const std::span<const Elf64_Rela> table : relocations_of(object.map)) {
    for (const Elf64_Rela& relocation : table) {
      if (const char* const name = imported_name(object.map, relocation)) {
        is_whole &= rebind(object, relocation, name);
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
