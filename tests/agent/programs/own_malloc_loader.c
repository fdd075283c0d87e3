// Has an allocator linked in, and runs the main of a library that only its own RUNPATH leads to.
#include <dlfcn.h>
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
void* malloc(size_t size) { return __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return __libc_calloc(count, size); }

int main(void) {
  void* const library = dlopen("libown_calls_library.so", RTLD_NOW);
  return library != NULL ? ((int (*)(void))dlsym(library, "main"))() : 2;
}
