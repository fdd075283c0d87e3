// One large array of structs, beside one of the same size that is never used. It is also built
// with -O0.

#include "truth.h"

DEFINE_STEP(step)

struct Particle* volatile idle;

int main(int argc, char** argv) {
  const char* object;
  idle = malloc(kParticles * sizeof(struct Particle));
  struct Particle* all = ALLOCATED(object, "Particle[32768]", malloc(kParticles * sizeof *all));
  scatter(all, kParticles);
  announce_step("step", all, kParticles, object);
  REPEAT_FOR(seconds_argument(argc, argv)) { step(all, kParticles); }
  return 0;
}
