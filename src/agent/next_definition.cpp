#include "next_definition.h"

#include <dlfcn.h>

#include <cerrno>

namespace memprof::agent {

void* find_next_definition(const char* name) {
  const int saved_errno = errno;
  void* const definition = dlsym(RTLD_NEXT, name);
  if (definition == nullptr) {
    dlerror();  // The program's next dlerror must not report this.
  }
  errno = saved_errno;
  return definition;
}

}  // namespace memprof::agent
