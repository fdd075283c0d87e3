// Renders the takes of a plucked string, and measures the energy of each.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kTakes = 26, kLongestTake = 11000000, kEchoDelay = 4800 };

static float* new_track(size_t samples) {
  float* track = malloc(samples * sizeof *track);
  if (!track) {
    abort();
  }
  return track;
}

static void pluck(float* track, size_t samples, size_t period) {
  uint32_t noise = (uint32_t)period;
  for (size_t i = 0; i < samples; i++) {
    noise = noise * 1664525 + 1013904223;
    const float hiss = (float)(noise >> 16) / 65536 - 0.5F;
    track[i] =
        i <= period ? hiss : 0.498F * (track[i - period] + track[i - period - 1]) + hiss / 64;
  }
}

static double energy_with_echo(const float* track, size_t samples) {
  double level = 0;
  double energy = 0;
  for (size_t i = kEchoDelay; i < samples; i++) {
    level = 0.9 * level + track[i] + 0.4 * track[i - kEchoDelay];
    energy += level * level;
  }
  return energy;
}

int main(void) {
#ifdef FIXED
  float* track = new_track(kLongestTake);
#endif
  double total = 0;
  for (size_t take = 0; take < kTakes; take++) {
    const size_t samples = kLongestTake - take % 5 * 400000;
#ifndef FIXED
    float* track = new_track(samples);
#endif
    pluck(track, samples, 100 + 7 * take);
    total += energy_with_echo(track, samples);
#ifndef FIXED
    free(track);
#endif
  }
#ifdef FIXED
  free(track);
#endif
  printf("%.0f\n", total);
}
