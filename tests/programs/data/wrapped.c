// Two arrays come through one xmalloc, and the second through a wrapper of that wrapper.

#include "truth.h"

DEFINE_STEP(step_first)
DEFINE_STEP(step_second)

volatile size_t bytes_taken;

HOT_FUNCTION void* xmalloc(size_t size) {
  void* memory = malloc(size);
  if (memory == NULL) {
    abort();
  }
  return memory;
}

HOT_FUNCTION void* take(size_t size) {
  void* memory = xmalloc(size);
  bytes_taken += size;
  return memory;
}

int main(int argc, char** argv) {
  const char* object;
  const size_t bytes = kParticles * sizeof(struct Particle);
  struct Particle* first = ALLOCATED(object, "Particle[32768]", xmalloc(bytes));
  scatter(first, kParticles);
  announce_step("step_first", first, kParticles, object);
  struct Particle* second = ALLOCATED(object, "Particle[32768]", take(bytes));
  scatter(second, kParticles);
  announce_step("step_second", second, kParticles, object);
  REPEAT_FOR(seconds_argument(argc, argv)) {
    step_first(first, kParticles);
    step_second(second, kParticles);
  }
  return 0;
}
