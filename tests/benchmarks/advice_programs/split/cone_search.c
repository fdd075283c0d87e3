// Counts the stars of a catalogue that a telescope sees at each of its pointings.

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef FIXED
#include "advised.h"
#else
struct Star {
  uint64_t id;
  char name[40];
  float x;
  float y;
  float z;
  float parallax;
  double magnitudes[6];
  double motion[2];
};
#endif

enum { kStars = 500000, kPointings = 240, kOrbitSteps = 40000 };

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

static float coordinate(uint64_t* state) { return (float)(next_random(state) % 2001) / 1000 - 1; }

__attribute__((noinline)) static double advance_orbit(double phase) {
  for (int step = 0; step < kOrbitSteps; step++) {
    phase += 1e-5 * (1.5 + sin(phase));
  }
  return phase;
}

__attribute__((noinline)) static uint64_t count_in_view(const struct Star* stars, float x,
                                                        float y) {
  uint64_t count = 0;
  for (int i = 0; i < kStars; i++) {
    count += stars[i].x * x + stars[i].y * y + stars[i].z * 0.3F > 0.9F;
  }
  return count;
}

int main(void) {
  struct Star* stars = calloc(kStars, sizeof *stars);
  if (!stars) {
    return 1;
  }
#ifdef FIXED
  struct StarCold* details = calloc(kStars, sizeof *details);
  if (!details) {
    abort();
  }
#endif
  uint64_t state = 1;
  for (int i = 0; i < kStars; i++) {
    stars[i].x = coordinate(&state);
    stars[i].y = coordinate(&state);
    stars[i].z = coordinate(&state);
  }
  uint64_t checksum = 0;
  double phase = 0;
  for (int pointing = 0; pointing < kPointings; pointing++) {
    phase = advance_orbit(phase);
    checksum = checksum * 31 + count_in_view(stars, (float)cos(phase), (float)sin(phase));
  }
  printf("%llu\n", (unsigned long long)checksum);
#ifdef FIXED
  free(details);
#endif
  free(stars);
}
