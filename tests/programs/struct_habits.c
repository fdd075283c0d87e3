// Ways of using structs that call for one edit each. It runs the one that its argument names.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

// In lower case, as the name of its cold part must then be.
// NOLINTNEXTLINE(readability-identifier-naming)
struct particle {
  double x;
  char label[112];
  double vx;
  double history[16];
};

enum { kCount = 1 << 20 };

static int has_time(void) {
  static clock_t start;
  start = start != 0 ? start : clock();
  return clock() - start < CLOCKS_PER_SEC * 3 / 4;
}

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

__attribute__((noinline)) static void set_up(struct particle* particle, int index) {
  *particle = (struct particle){.x = index, .vx = index % 7, .label = "dust", .history = {1, 2}};
}

__attribute__((noinline)) static void advance(struct particle* particles) {
  for (int index = 0; index < kCount; ++index) {
    particles[index].x += particles[index].vx;
  }
}

// Where it goes next is a hash of what it has read, so only the struct's layout can help.
__attribute__((noinline)) static uint64_t wander(struct particle** particles, uint64_t state) {
  for (int step = 0; step < 10000; ++step) {
    const struct particle* particle = particles[state % (kCount / 2)];
    const double value = particle->x;
    state = mix(state + (uint64_t)(value + particle[(int)value >> 30].vx));
  }
  return state;
}

__attribute__((noinline)) static uint64_t total_size(const struct stat* files) {
  uint64_t total = 0;
  for (int index = 0; index < kCount; ++index) {
    total += (uint64_t)files[index].st_size;
  }
  return total;
}

int main(int argc, char** argv) {
  volatile uint64_t result = 1;
  if (argc == 2 && strcmp(argv[1], "scan") == 0) {
    struct particle* particles = malloc(kCount * sizeof *particles);
    for (int index = 0; index < kCount; ++index) {
      set_up(&particles[index], index);
    }
    while (has_time()) {
      advance(particles);
    }
    free(particles);
  } else if (argc == 2 && strcmp(argv[1], "wander") == 0) {
    static struct particle* particles[kCount / 2];
    for (int index = 0; index < kCount / 2; ++index) {
      particles[index] = malloc(sizeof **particles);
      set_up(particles[index], index);
    }
    while (has_time()) {
      result = wander(particles, result);
    }
  } else {
    struct stat* files = malloc(kCount * sizeof *files);
    memset(files, 1, kCount * sizeof *files);
    while (has_time()) {
      ++files[result % kCount].st_size;
      result = total_size(files);
    }
    free(files);
  }
  return 0;
}
