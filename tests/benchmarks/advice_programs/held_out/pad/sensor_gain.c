// One thread logs the samples of a sensor while another calibrates samples with the device's
// settings.

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

#ifdef FIXED
#include "advised.h"
#else
struct Device {
  _Atomic uint64_t gain;
  _Atomic uint64_t offset;
  _Atomic uint64_t logged;
};
#endif

enum { kSamples = 70000000 };

static _Alignas(64) struct Device device;

static void pin_to_nth_cpu(int nth) {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
    return;
  }
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (CPU_ISSET(cpu, &cpus) && nth-- != 0) {
      CPU_CLR(cpu, &cpus);
    }
  }
  sched_setaffinity(0, sizeof cpus, &cpus);
}

static uint64_t filter(uint64_t sample) {
  for (int tap = 0; tap < 6; tap++) {
    sample = (sample ^ (sample >> 29)) * 0xbf58476d1ce4e5b9U + 1;
  }
  return sample;
}

static void* log_samples(void* result) {
  pin_to_nth_cpu(1);
  uint64_t digest = 1;
  for (int i = 0; i < kSamples; i++) {
    digest = filter(digest + i);
    atomic_fetch_add(&device.logged, 1);
  }
  *(uint64_t*)result = digest;
  return NULL;
}

__attribute__((noinline)) static uint64_t calibrate(void) {
  pin_to_nth_cpu(0);
  uint64_t level = 2;
  for (int i = 0; i < kSamples; i++) {
    level = filter(level * device.gain + device.offset);
  }
  return level;
}

int main(void) {
  device.gain = 3;
  device.offset = 17;
  uint64_t digest = 0;
  pthread_t logger;
  if (pthread_create(&logger, NULL, log_samples, &digest) != 0) {
    return 1;
  }
  uint64_t level = calibrate();
  pthread_join(logger, NULL);
  printf("%llu\n", (unsigned long long)(level ^ digest ^ device.logged));
}
