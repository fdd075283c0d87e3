// Spends its time in spin(), under callers that are known. Tests build it in several ways.
//   stacks calls|signal|thread|deep|wide
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__clang__)
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

enum { kCells = 1 << 21 };

static unsigned* cells;
static volatile unsigned sink;

KEPT void* checked_malloc(size_t bytes) {
  void* block = malloc(bytes);
  if (block == NULL) {
    abort();
  }
  return block;
}

KEPT unsigned spin(unsigned at) {
  for (int step = 0; step < 200000; ++step) {
    at = cells[at];
  }
  return at;
}

KEPT void work(void) {
  for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 4;) {
    sink = spin(sink);
  }
}

static inline __attribute__((always_inline)) void folded_in(void) {
  work();
  ++sink;
}

// gcc finds this frame through a pointer that it saves.
KEPT void realigned(int length) {
  _Alignas(64) volatile char line[64];
  volatile char varying[length];
  line[0] = varying[0] = 0;
  folded_in();
  sink += line[0] + varying[0];
}

KEPT void frameless(int length) {
  realigned(length);
  ++sink;
}

KEPT void framed(int length) {
  volatile char varying[length];
  varying[0] = 0;
  frameless(length);
  sink += varying[0];
}

KEPT void handler(int number) {
  work();
  sink += number;
}

KEPT void raiser(void) {
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
  ++sink;
}

KEPT void* second_thread(void* argument) {
  work();
  return argument;
}

KEPT void descend(int depth) {
  if (depth == 0) {
    work();
  } else {
    descend(depth - 1);
  }
  ++sink;
}

KEPT void wide(void) {
  volatile char buffer[1 << 17];
  buffer[0] = 0;
  work();
  sink += buffer[0];
}

int main(int count, char** words) {
  cells = checked_malloc(kCells * sizeof *cells);  // the site
  for (unsigned index = 0; index < kCells; ++index) {
    cells[index] = (index * 1664525 + 1013904223) % kCells;
  }
  pthread_t thread;
  if (strcmp(words[1], "calls") == 0) {
    framed(count);
  } else if (strcmp(words[1], "signal") == 0) {
    raiser();
  } else if (strcmp(words[1], "thread") == 0) {
    pthread_create(&thread, NULL, second_thread, NULL);
    pthread_join(thread, NULL);
  } else if (strcmp(words[1], "deep") == 0) {
    descend(200);
  } else {
    wide();
  }
  return sink == kCells;
}
