#pragma once

// What the known-answer programs share. Each is run as `PROGRAM [CPU_SECONDS]`, and first prints a
// line "NAME ADDRESS SIZE" for each piece of its data.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// Keeps a function whole and under its own name, so that tests can find it in a report.
#ifdef __clang__
#define HOT_FUNCTION __attribute__((noinline))
#else
#define HOT_FUNCTION __attribute__((noipa))
#endif

static inline double seconds_argument(int argc, char** argv) {
  return argc > 1 ? strtod(argv[1], NULL) : 1.0;
}

// CPU time, so that a loaded machine gives as many samples as an idle one.
static inline double thread_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void announce(const char* name, const void* data, size_t size) {
  printf("%s %p %zu\n", name, data, size);
  fflush(stdout);
}

static inline uint64_t next_random(uint64_t state) {
  return state * 6364136223846793005U + 1442695040888963407U;
}
