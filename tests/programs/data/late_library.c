// Thread-local data of a library that dlopen loads. Built with -shared it is that library, and
// otherwise the program, which finds it beside itself.

#include <dlfcn.h>

#include "truth.h"

enum { kCount = 4096 };

#ifdef LIBRARY

static _Thread_local long numbers[kCount];

long* own_numbers(void) { return numbers; }

#else

HOT_FUNCTION void count_up(volatile long* numbers) {
  for (int i = 0; i < 100 * kCount; ++i) {
    numbers[i % kCount] += 1;
  }
}

int main(int argc, char** argv) {
  char path[4096];
  snprintf(path, sizeof path, "%s.so", argv[0]);
  long* (*own_numbers)(void) = (long* (*)(void))dlsym(dlopen(path, RTLD_NOW), "own_numbers");
  long* const numbers = own_numbers();
  TOUCHES_EACH("count_up", *numbers, sizeof(long), kCount, "thread-local storage", "*");
  REPEAT_FOR(seconds_argument(argc, argv)) { count_up(numbers); }
  return 0;
}

#endif
