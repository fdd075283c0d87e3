// Another thread frees an array, and a second site then gets its address.

#include <pthread.h>

#include "truth.h"

enum { kCount = 1024 };

DEFINE_STEP(step_before)
DEFINE_STEP(step_after)

static pthread_barrier_t barrier;
static void* volatile doomed;

static void* free_when_told(void* unused) {
  pthread_barrier_wait(&barrier);
  free(doomed);
  return unused;
}

static void repeat(void (*step)(struct Particle*, long), struct Particle* all, double seconds) {
  scatter(all, kCount);
  REPEAT_FOR(seconds) {
    for (int round = 0; round < 100; ++round) {
      step(all, kCount);
    }
  }
}

int main(int argc, char** argv) {
  const double seconds = seconds_argument(argc, argv) / 2;
  pthread_t thread;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&thread, NULL, free_when_told, NULL);

  const char* object;
  struct Particle* first = ALLOCATED(object, "Particle[1024]", malloc(kCount * sizeof *first));
  announce_step("step_before", first, kCount, object);
  repeat(step_before, first, seconds);
  doomed = first;
  pthread_barrier_wait(&barrier);
  pthread_join(thread, NULL);

  struct Particle* second = ALLOCATED(object, "Particle[1024]", malloc(kCount * sizeof *second));
  announce_step("step_after", second, kCount, object);
  repeat(step_after, second, seconds);
  return second == doomed ? 0 : 1;
}
