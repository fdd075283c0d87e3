// Two threads each synthesize one audio channel, and publish its level for a meter to show.

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef FIXED
#include "advised.h"
#else
struct Levels {
  _Atomic uint64_t left;
  _Atomic uint64_t right;
};
#endif

enum { kSamples = 34000000, kVoices = 8 };

static _Alignas(64) struct Levels levels;

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
  return value ^ value >> 29;
}

static void pin(int rank) {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
    return;
  }
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus) && rank-- != 0) {
      CPU_CLR(cpu, &cpus);
    }
  }
  sched_setaffinity(0, sizeof cpus, &cpus);
}

static uint64_t synthesize(uint64_t phase) {
  for (int voice = 0; voice < kVoices; ++voice) {
    phase = mix(phase + voice);
  }
  return phase;
}

static void* play_left(void* unused) {
  pin(1);
  uint64_t phase = 1;
  for (int sample = 0; sample < kSamples; ++sample) {
    phase = synthesize(phase);
    atomic_fetch_add(&levels.left, phase % 65536);
  }
  return unused;
}

int main(void) {
  pthread_t left;
  if (pthread_create(&left, NULL, play_left, NULL) != 0) {
    return 1;
  }
  pin(0);
  uint64_t phase = 2;
  for (int sample = 0; sample < kSamples; ++sample) {
    phase = synthesize(phase);
    atomic_fetch_add(&levels.right, phase % 65536);
  }
  pthread_join(left, NULL);
  printf("%llu %llu\n", (unsigned long long)levels.left, (unsigned long long)levels.right);
}
