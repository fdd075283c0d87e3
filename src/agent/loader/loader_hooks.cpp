#include <dlfcn.h>

#include <cerrno>

#include "interpose.h"
#include "lifecycle.h"
#include "limits/seccomp.h"
#include "loader/loaded_objects.h"
#include "loader/rebinding.h"
#include "probing/probing.h"
#include "runtime/system_call.h"
#include "session.h"
#include "unwinding/frame_rules.h"

// The loader brings in new code, and can hand it libc's functions past the agent's hooks.
//
// What dlopen, dlsym and their kin find depends on the library that called them, so their hooks end
// in a tail call.
namespace memprof::agent {
namespace {

constinit Next<void*(const char*, int)> next_dlopen{"dlopen"};
constinit Next<void*(Lmid_t, const char*, int)> next_dlmopen{"dlmopen"};
constinit Next<void*(void*, const char*)> next_dlsym{"dlsym"};
constinit Next<void*(void*, const char*, const char*)> next_dlvsym{"dlvsym"};
constinit Next<int(void*)> next_dlclose{"dlclose"};
constinit Next<void()> next_gmon_start{"__gmon_start__"};

void note_binding(int flags) {
  if ((flags & RTLD_DEEPBIND) != 0) {
    expect_deep_binding();
  }
}

// Whether the agent's own search finds what the caller's would, and may give a hook in its place.
// A library that wraps a function, and asks for what comes after itself, gets no hook.
[[gnu::noinline]] bool searches_for(const void* caller, void* library, const char* name) {
  if (name[0] == '_' && name[1] == 'Z') {
    heap::hide_needless_operators();
  }
  if (hook_for(name) == nullptr || definition_after_agent(name) == nullptr) {
    return false;
  }
  if (library != RTLD_NEXT && library != RTLD_DEFAULT) {
    return true;
  }
  const std::uintptr_t code = address_of(caller);
  const LookupResult binding =
      library == RTLD_NEXT ? binding_after(code, name) : default_binding(code, name);
  if (binding == LookupResult::kUnknown && !is_harmless(binding, name)) {
    stop_making_calls(channel::UnsampledReason::kBypassesHooks);
  }
  return binding == LookupResult::kNext;
}

// For a search that passes the agent by, as when ctypes or JNA opens libc by name.
template <typename Find, typename... Version>
[[gnu::noinline]] void* find_with_hooks(Find* find, void* library, const char* name,
                                        Version... version) {
  void* const found = find(library, name, version...);
  void* const hook = found != nullptr ? hook_for(name) : nullptr;
  return hook != nullptr && found == definition_after_agent(name) ? hook : found;
}

}  // namespace

// A library's start-up code calls this before its constructors. That is the only sign of it in a
// program whose own malloc the loader uses.
MEMPROF_INTERPOSE void hook_gmon_start() asm("__gmon_start__");
void hook_gmon_start() {
  const int saved_errno = errno;
  before_new_code_runs();
  before_constructors(address_of(__builtin_return_address(0)));
  errno = saved_errno;
  if (auto* const next = next_gmon_start.get()) {
    next();
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
MEMPROF_INTERPOSE void* dlopen(const char* name, int flags) noexcept {
  note_binding(flags);
  return next_dlopen.get() != nullptr ? next_dlopen.found()(name, flags) : nullptr;
}

// Another namespace has a libc of its own.
MEMPROF_INTERPOSE void* dlmopen(Lmid_t space, const char* name, int flags) noexcept {
  note_binding(flags);
  if (space != LM_ID_BASE && ensure_started() && !session().settings.insists) {
    stop_making_calls(channel::UnsampledReason::kBypassesHooks);
  }
  return next_dlmopen.get() != nullptr ? next_dlmopen.found()(space, name, flags) : nullptr;
}

MEMPROF_INTERPOSE void* dlsym(void* library, const char* name) noexcept {
  if (next_dlsym.get() == nullptr) {
    return nullptr;
  }
  return searches_for(__builtin_return_address(0), library, name)
             ? find_with_hooks(next_dlsym.found(), library, name)
             : next_dlsym.found()(library, name);
}

// The hooks have no versions, so this never finds one.
MEMPROF_INTERPOSE void* dlvsym(void* library, const char* name, const char* version) noexcept {
  if (next_dlvsym.get() == nullptr) {
    return nullptr;
  }
  void* const found = searches_for(__builtin_return_address(0), library, name)
                          ? find_with_hooks(next_dlvsym.found(), library, name, version)
                          : nullptr;
  // A search that failed is made again, so that dlerror names the caller.
  return found != nullptr ? found : next_dlvsym.found()(library, name, version);
}

// The next library may be loaded at the same address, and must not get this one's names.
MEMPROF_INTERPOSE int dlclose(void* library) noexcept {
  const int result = next_dlclose(library);
  if (has_signals()) {
    forget_frame_rules();
    probing::note_changed_mappings();
  }
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace memprof::agent
