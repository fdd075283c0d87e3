// Wraps functions whose work the agent does itself, as a library to preload.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int system(const char* command) { return puts(command); }

int setrlimit(__rlimit_resource_t which, const struct rlimit* limit) {
  return printf("limit %d to %lu\n", which, limit->rlim_cur);
}

int execl(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  for (const char* word = first; word != NULL; word = va_arg(rest, const char*)) {
    fputs(word, stdout);
  }
  va_end(rest);
  return puts(path);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
