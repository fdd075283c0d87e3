// A global in the .bss of a position-independent program, after one of an odd size.

#include "truth.h"

char odd[4099];
struct Particle swarm[kParticles];

HOT_FUNCTION void step(void) {
  for (long i = 0; i < kParticles; ++i) {
    swarm[i].x += swarm[i].vx;
  }
}

int main(int argc, char** argv) {
  scatter(swarm, kParticles);
  announce_step("step", swarm, kParticles, "swarm");
  REPEAT_FOR(seconds_argument(argc, argv)) { step(); }
  return odd[argc];
}
