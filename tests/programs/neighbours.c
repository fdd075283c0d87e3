// Two threads, each counting in its own half of one cache line: false sharing.

#include <pthread.h>

#include "known_answer.h"

_Alignas(64) uint64_t counters[2];
static double seconds_per_thread;

HOT_FUNCTION void count_up(uint64_t* counter, long count) {
  for (long i = 0; i < count; ++i) {
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
  }
}

static void* run_thread(void* counter) {
  while (thread_seconds() < seconds_per_thread) {
    count_up(counter, 200000);
  }
  return NULL;
}

int main(int argc, char** argv) {
  announce("counters", counters, sizeof counters);
  seconds_per_thread = seconds_argument(argc, argv) / 2;
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) {
    if (pthread_create(&threads[i], NULL, run_thread, &counters[i]) != 0) {
      return 1;
    }
  }
  for (int i = 0; i < 2; ++i) {
    pthread_join(threads[i], NULL);
  }
  return 0;
}
