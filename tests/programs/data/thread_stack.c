// An array on the stack of each of three threads in turn. The third gets the second's stack.

#include <pthread.h>

#include "truth.h"

DEFINE_STEP(step_first)
DEFINE_STEP(step_second)
DEFINE_STEP(step_third)

struct Work {
  void (*step)(struct Particle*, long);
  const char* function;
  const char* object;
  double seconds;
};

static void* work_on_stack(void* argument) {
  const struct Work* work = argument;
  struct Particle particles[kParticles];
  scatter(particles, kParticles);
  announce_step(work->function, particles, kParticles, work->object);
  REPEAT_FOR(work->seconds) { work->step(particles, kParticles); }
  return NULL;
}

int main(int argc, char** argv) {
  const double seconds = seconds_argument(argc, argv) / 3;
  struct Work works[] = {{step_first, "step_first", "stack of thread 1", seconds},
                         {step_second, "step_second", "stack of thread 2", seconds},
                         {step_third, "step_third", "stack of thread 3", seconds}};
  work_on_stack(&works[0]);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  for (int i = 1; i < 3; ++i) {
    pthread_t thread;
    pthread_create(&thread, &attributes, work_on_stack, &works[i]);
    pthread_join(thread, NULL);
  }
  return 0;
}
