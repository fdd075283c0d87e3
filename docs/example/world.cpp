// A loop that visits particles in the order of a neighbour list, and uses little of each.

#include <cstdio>
#include <random>
#include <vector>

struct Particle {
  double x, y, z;
  char label[64];
  double vx, vy, vz;
  bool asleep;
  double mass;
};

[[gnu::noinline]] void advance(std::vector<Particle>& particles, const std::vector<int>& order) {
  for (const int index : order) {
    Particle& particle = particles[index];
    particle.x += particle.vx;
  }
}

int main() {
  std::vector<Particle> particles(1 << 20);
  std::vector<int> order(particles.size());
  std::minstd_rand random;
  for (int& index : order) {
    index = static_cast<int>(random() % particles.size());
  }
  for (int step = 0; step < 30; ++step) {
    advance(particles, order);
  }
  std::printf("%g\n", particles[0].x);
}
