#include <stdlib.h>
#include <sys/prctl.h>

static volatile unsigned table[1024];

void release_for_plugin(void* block) { free(block); }

void run_plugin(long steps) {
  unsigned state = 1;
  prctl(PR_SET_NAME, PLUGIN_NAME);
  for (long step = 0; step < steps; ++step) {
    state = state * 1664525 + 1013904223;
    table[state >> 22] += state;
  }
}
