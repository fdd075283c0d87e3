#include "loader/loaded_objects.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bitset>

#include "runtime/system_call.h"

// NOLINTBEGIN(performance-no-int-to-ptr)
namespace memprof::agent {
namespace {

constinit std::atomic<bool> may_take_loader_lock = true;
constinit std::atomic<const link_map*> last_initial = nullptr;

// Not strcmp, which the program may have replaced with one that calls a hook.
bool same_name(const char* left, const char* right) {
  for (; *left != '\0' && *left == *right; ++left, ++right) {
  }
  return *left == *right;
}

Elf64_Sym* find_definition(const link_map& object, const char* name) {
  const auto* names = dynamic_table<const char>(object, DT_STRTAB);
  auto* const symbols = dynamic_table<Elf64_Sym>(object, DT_SYMTAB);
  const auto* versions = dynamic_table<const Elf64_Versym>(object, DT_VERSYM);
  constexpr Elf64_Versym kOldVersion = 0x8000;  // kept only for programs that were linked long ago
  const auto is_definition = [&](std::uint64_t index) {
    return symbols[index].st_shndx != SHN_UNDEF &&
           same_name(names + symbols[index].st_name, name) &&
           (versions == nullptr || (versions[index] & kOldVersion) == 0);
  };
  const auto* table = dynamic_table<const std::uint32_t>(object, DT_GNU_HASH);
  if (table != nullptr && table[0] != 0) {
    const std::uint64_t index = freestanding::find_in_gnu_hash(
        freestanding::gnu_hash(name), [&](std::uint64_t word) { return table[word]; },
        is_definition);
    return index != 0 ? symbols + index : nullptr;
  }
  // The older table says how many symbols there are.
  const auto* old_table = dynamic_table<const std::uint32_t>(object, DT_HASH);
  for (std::uint64_t index = 0; old_table != nullptr && index < old_table[1]; ++index) {
    if (is_definition(index)) {
      return symbols + index;
    }
  }
  return nullptr;
}

const link_map* agent_object() {
  const link_map* object = _r_debug.r_map;
  while (object != nullptr && object->l_ld != _DYNAMIC) {
    object = object->l_next;
  }
  return object;
}

// The first object after the agent that defines `name`. Those that the program loads later may be
// unloaded at any moment, so the search ends where the list did when it was first made.
const link_map* definer_after_agent(const char* name) {
  const link_map* object = agent_object();
  if (object != nullptr && last_initial == nullptr) {
    const link_map* last = object;
    while (last->l_next != nullptr) {
      last = last->l_next;
    }
    last_initial = last;
  }
  while (object != last_initial) {
    object = object->l_next;
    if (find_definition(*object, name) != nullptr) {
      return object;
    }
  }
  return nullptr;
}

// An object's code lies between its start and its dynamic section.
const link_map* object_at(std::uintptr_t code) {
  const link_map* found = nullptr;
  with_loader_lock([&](std::uint64_t /*adds*/) {
    for (const link_map* object = _r_debug.r_map; object != nullptr; object = object->l_next) {
      if (code != 0 && object->l_addr <= code && code < address_of(object->l_ld) &&
          (found == nullptr || object->l_ld < found->l_ld)) {
        found = object;
      }
    }
  });
  return found;
}

bool is_needed_by_late_library(const link_map& needed) {
  const char* const soname =
      dynamic_table<const char>(needed, DT_STRTAB) + dynamic_value(needed, DT_SONAME);
  for (const link_map* late = last_initial.load()->l_next; late != nullptr; late = late->l_next) {
    for (const Elf64_Dyn* entry = late->l_ld; entry != nullptr && entry->d_tag != DT_NULL;
         ++entry) {
      if (entry->d_tag == DT_NEEDED &&
          same_name(dynamic_table<const char>(*late, DT_STRTAB) + entry->d_un.d_val, soname)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

Elf64_Xword dynamic_value(const link_map& object, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) {
      return entry->d_un.d_val;
    }
  }
  return 0;
}

const char* agent_path() { return agent_object()->l_name; }

LoadedSegments segments_at(std::uintptr_t address) {
  LoadedSegments object;
  const bool is_found = any_loaded_object([&](const dl_phdr_info& info) {
    object = {info.dlpi_addr, {info.dlpi_phdr, info.dlpi_phnum}};
    return object.holds(address);
  });
  return is_found ? object : LoadedSegments{};
}

#if defined(DLFO_EH_SEGMENT_TYPE)
LoadedTables tables_at(std::uintptr_t address) {
  dl_find_object found;
  if (_dl_find_object(reinterpret_cast<void*>(address), &found) != 0) {
    return {};
  }
  return {address_of(found.dlfo_map_start), found.dlfo_link_map->l_addr,
          address_of(found.dlfo_eh_frame), address_of(found.dlfo_link_map->l_ld)};
}
#else
LoadedTables tables_at(std::uintptr_t address) {
  const LoadedSegments object = may_take_loader_lock ? segments_at(address) : LoadedSegments{};
  return {object.start_of(PT_LOAD), object.bias, object.start_of(PT_GNU_EH_FRAME),
          object.start_of(PT_DYNAMIC)};
}
#endif

void avoid_loader_lock() { may_take_loader_lock.store(false); }

// Its code lies between its start and its dynamic section.
CodeRange find_loader_code() {
  const link_map* const loader = definer_after_agent("_r_debug");
  return loader != nullptr ? CodeRange{loader->l_addr, address_of(loader->l_ld) - loader->l_addr}
                           : CodeRange{};
}

bool has_loaded_more() { return last_initial == nullptr || last_initial.load()->l_next != nullptr; }

bool is_defined_before_agent(const char* name) {
  const link_map* object = agent_object();
  while (object != nullptr && (object = object->l_prev) != nullptr) {
    if (find_definition(*object, name) != nullptr) {
      return true;
    }
  }
  return false;
}

bool imports_any(const link_map& object, std::span<const char* const> wanted) {
  // A process imports a thousand names as it starts, and nearly all fail this test.
  const auto start_of = [](const char* name) {
    return static_cast<unsigned char>(name[0] * 49 + name[1] * 7 + name[2]);
  };
  std::bitset<256> starts;
  std::ranges::for_each(wanted, [&](const char* name) { starts[start_of(name)] = true; });
  const auto is_wanted = [&](const char* name) {
    return name != nullptr && name[0] != '\0' && name[1] != '\0' && starts[start_of(name)] &&
           std::ranges::any_of(wanted, [&](const char* each) { return same_name(name, each); });
  };
  // The symbols that an object does not define come before those in its hash table, if it has any.
  const auto* table = dynamic_table<const std::uint32_t>(object, DT_GNU_HASH);
  if (table != nullptr && table[1] > 1) {
    const auto* names = dynamic_table<const char>(object, DT_STRTAB);
    return std::ranges::any_of(
        std::span(dynamic_table<const Elf64_Sym>(object, DT_SYMTAB), table[1]),
        [&](const Elf64_Sym& symbol) { return is_wanted(names + symbol.st_name); });
  }
  return std::ranges::any_of(relocations_of(object), [&](std::span<const Elf64_Rela> relocations) {
    return std::ranges::any_of(relocations, [&](const Elf64_Rela& each) {
      return is_wanted(imported_name(object, each));
    });
  });
}

std::array<std::span<const Elf64_Rela>, 2> relocations_of(const link_map& object) {
  return {{{dynamic_table<const Elf64_Rela>(object, DT_RELA),
            dynamic_value(object, DT_RELASZ) / sizeof(Elf64_Rela)},
           {dynamic_table<const Elf64_Rela>(object, DT_JMPREL),
            dynamic_value(object, DT_PLTRELSZ) / sizeof(Elf64_Rela)}}};
}

const char* imported_name(const link_map& object, const Elf64_Rela& relocation) {
  const Elf64_Xword index = ELF64_R_SYM(relocation.r_info);
  if (index == STN_UNDEF) {
    return nullptr;
  }
  const Elf64_Sym& symbol = dynamic_table<const Elf64_Sym>(object, DT_SYMTAB)[index];
  return symbol.st_shndx == SHN_UNDEF
             ? dynamic_table<const char>(object, DT_STRTAB) + symbol.st_name
             : nullptr;
}

LookupResult local_binding(const char* name, std::uintptr_t skipped) {
  const link_map* const libc = definer_after_agent("gnu_get_libc_version");
  const link_map* const left_out = object_at(skipped);
  bool has_rival = false;
  with_loader_lock([&](std::uint64_t /*adds*/) {
    bool is_late = false;
    for (const link_map* object = agent_object()->l_next; object != nullptr;
         object = object->l_next) {
      has_rival |= object != libc && object != left_out &&
                   find_definition(*object, name) != nullptr &&
                   (is_late || is_needed_by_late_library(*object));
      is_late |= object == last_initial;
    }
  });
  if (has_rival) {
    return LookupResult::kUnknown;
  }
  return definer_after_agent(name) == libc || find_definition(*libc, name) == nullptr
             ? LookupResult::kNext
             : LookupResult::kElsewhere;
}

LookupResult binding_after(std::uintptr_t caller, const char* name) {
  if (!is_in_initial_object(caller)) {
    // Only its own dependencies are searched.
    const LookupResult binding = local_binding(name, caller);
    return binding == LookupResult::kNext && definition_in_libc(name) == nullptr
               ? LookupResult::kElsewhere
               : binding;
  }
  const link_map* const own = object_at(caller);
  const link_map* before = definer_after_agent(name);
  while (before != nullptr && (before = before->l_prev) != own) {
  }
  return before == own ? LookupResult::kNext : LookupResult::kElsewhere;
}

bool is_in_initial_object(std::uintptr_t code) {
  const link_map* const own = object_at(code);
  const link_map* object = last_initial;
  while (object != nullptr && object != own) {
    object = object->l_prev;
  }
  return object != nullptr;
}

void* definition_in(const link_map& object, const char* name) {
  const Elf64_Sym* const symbol = find_definition(object, name);
  if (symbol == nullptr) {
    return nullptr;
  }
  const std::uintptr_t address = object.l_addr + symbol->st_value;
  return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
             ? reinterpret_cast<void* (*)(unsigned long)>(address)(getauxval(AT_HWCAP))
             : reinterpret_cast<void*>(address);
}

void* definition_after_agent(const char* name) {
  const link_map* const object = definer_after_agent(name);
  return object != nullptr ? definition_in(*object, name) : nullptr;
}

void* definition_in_agent(const char* name) {
  const link_map* const agent = agent_object();
  return agent != nullptr ? definition_in(*agent, name) : nullptr;
}

void* definition_in_libc(const char* name) {
  const link_map* const libc = definer_after_agent("gnu_get_libc_version");
  return libc != nullptr ? definition_in(*libc, name) : nullptr;
}

// The agent is linked with its symbols in a segment that holds no code, so it can run meanwhile.
void hide_exports_without_successor(std::span<const char* const> names) {
  const link_map* agent = agent_object();
  if (agent == nullptr) {
    return;
  }
  std::uintptr_t writable_bytes = 0;
  for (const char* name : names) {
    Elf64_Sym* symbol = find_definition(*agent, name);
    if (symbol == nullptr || definition_after_agent(name) != nullptr) {
      continue;
    }
    const std::uintptr_t end = reinterpret_cast<std::uintptr_t>(symbol + 1) - agent->l_addr;
    if (end > writable_bytes) {
      const std::uintptr_t bytes = whole_pages(end);
      if (failed(system_call(SYS_mprotect, agent->l_addr, bytes, PROT_READ | PROT_WRITE))) {
        break;
      }
      writable_bytes = bytes;
    }
    symbol->st_value = 0;
    symbol->st_shndx = SHN_UNDEF;
  }
  if (writable_bytes != 0) {
    system_call(SYS_mprotect, agent->l_addr, writable_bytes, PROT_READ);
  }
}

}  // namespace memprof::agent
// NOLINTEND(performance-no-int-to-ptr)
