// An array is used, grows, and is used again. From then on it is the second site's.

#include "truth.h"

DEFINE_STEP(step_before)
DEFINE_STEP(step_after)

int main(int argc, char** argv) {
  const double seconds = seconds_argument(argc, argv) / 2;
  const char* object;
  struct Particle* small = ALLOCATED(object, "Particle[1024]", malloc(1024 * sizeof *small));
  scatter(small, 1024);
  announce_step("step_before", small, 1024, object);
  REPEAT_FOR(seconds) {
    for (int round = 0; round < 100; ++round) {
      step_before(small, 1024);
    }
  }
  const size_t bytes = kParticles * sizeof *small;
  struct Particle* large = ALLOCATED(object, "Particle[32768]", realloc(small, bytes));
  scatter(large, kParticles);
  announce_step("step_after", large, kParticles, object);
  REPEAT_FOR(seconds) { step_after(large, kParticles); }
  return 0;
}
