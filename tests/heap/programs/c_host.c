// Runs each plugin that it is given. With OWN_MALLOC, it has an allocator linked in.
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>

#if defined(OWN_MALLOC)
void* __libc_malloc(size_t size);
void* malloc(size_t size) { return __libc_malloc(size); }
#endif

int main(int count, char** arguments) {
  printf("%s\n", dlerror() == NULL && dlsym(RTLD_DEFAULT, "_Znwm") == NULL ? "no new" : "new");
  for (int index = 1; index < count; ++index) {
    void* plugin = dlopen(arguments[index], RTLD_LAZY | RTLD_LOCAL);
    if (plugin == NULL) {
      return 1;
    }
    ((void (*)(size_t))dlsym(plugin, "run_plugin"))((size_t)-1 / 4);
  }
  return 0;
}
