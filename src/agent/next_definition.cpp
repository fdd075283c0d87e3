#include "next_definition.h"

#include <dlfcn.h>

#include <cerrno>
#include <cstring>

namespace memprof::agent {
namespace {

// For the interposed functions whose first version behaves differently. Null for all others.
const char* revised_version_of([[maybe_unused]] const char* name) {
#if defined(__x86_64__)
  if (std::strcmp(name, "timer_create") == 0) {
    return "GLIBC_2.3.3";
  }
  if (std::strcmp(name, "posix_spawn") == 0 || std::strcmp(name, "posix_spawnp") == 0) {
    return "GLIBC_2.15";
  }
  if (std::strcmp(name, "lio_listio") == 0 || std::strcmp(name, "lio_listio64") == 0) {
    return "GLIBC_2.4";
  }
#endif
  return nullptr;
}

}  // namespace

void* find_next_definition(const char* name) {
  const int saved_errno = errno;
  void* definition = dlsym(RTLD_NEXT, name);
  // Before glibc 2.36 that is a symbol's oldest version, not the one that programs link against.
  const char* const revised = definition != nullptr ? revised_version_of(name) : nullptr;
  if (revised != nullptr && definition == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5")) {
    definition = dlvsym(RTLD_NEXT, name, revised);
  }
  if (definition == nullptr || revised != nullptr) {
    dlerror();  // The program's next dlerror must not report a look-up that failed here.
  }
  errno = saved_errno;
  return definition;
}

}  // namespace memprof::agent
