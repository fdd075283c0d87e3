// The allocation is several calls deep in the standard library.

#include <vector>

#include "truth.h"

HOT_FUNCTION void step(std::vector<Particle>& particles) {
  for (Particle& particle : particles) {
    particle.x += particle.vx;
  }
}

int main(int argc, char** argv) {
  const char* object = nullptr;
  std::vector<Particle> particles;
  ALLOCATED(object, "Particle[32768]", particles.resize(kParticles));
  announce_step("step", particles.data(), particles.size(), object);
  REPEAT_FOR(seconds_argument(argc, argv)) { step(particles); }
  return 0;
}
