// Loops whose true wait for memory is known from a twin run: the same instructions on data that
// fits in L1. Usage: twin_loops near|far|BYTES SCALE LOOP..., where BYTES is a power of two.
//
// Each loop does a fixed amount of work, about SCALE seconds of it on far data, in slices that take
// turns. The program prints the CPU seconds of each, summed over its threads.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LOOP __attribute__((noinline))

enum { kFarWords = 1 << 26, kNearWords = 1 << 11, kSlices = 20, kHitsPerMiss = 40, kApart = 16 };

static uint64_t* words;  // each holds the index of another, all in one cycle
static uint64_t* targets;
static uint64_t mask;
static uint64_t seed = 1;
static uint64_t hot[64];
static _Alignas(128) volatile uint64_t counters[32];
static size_t counter_distance;
volatile uint64_t sink;

static uint64_t next_random(uint64_t state) {
  return state * 6364136223846793005 + 1442695040888963407;
}

LOOP static void chase(uint64_t steps) {
  static uint64_t start;
  const uint64_t* const list = words;
  uint64_t at = start;
  while (steps--) {
    at = list[at];
  }
  start = at;
}

LOOP static void gather(uint64_t steps) {
  uint64_t state = seed;
  uint64_t sum = 0;
  while (steps--) {
    state = next_random(state);
    sum += words[state >> 32 & mask];
  }
  seed = state;
  sink = sum;
}

static inline void scan_by(uint64_t steps, uint64_t stride) {
  static uint64_t start;
  const volatile uint64_t* const array = words;
  const uint64_t wrap = mask;
  uint64_t at = start & wrap;
  uint64_t sum = 0;
  while (steps--) {
    sum += array[at];
    at = (at + stride) & wrap;
  }
  start = at;
  sink = sum;
}

LOOP static void scan(uint64_t steps) { scan_by(steps, 8); }

LOOP static void dense_scan(uint64_t steps) { scan_by(steps, 1); }

// One instruction makes both the hits and the misses.
LOOP static void rare_miss(uint64_t steps) {
  static uint64_t start;
  uint64_t far = start;
  while (steps--) {
    const uint64_t* table = words;
    uint64_t at = far;
    for (int load = 0; load <= kHitsPerMiss; ++load) {
      __asm__ volatile("" : "+r"(table), "+r"(load));
      const uint64_t found = table[at];
      far = load == 0 ? found : far;
      at = found % 64;
      table = hot;
    }
    far += at / 64;
  }
  start = far;
}

LOOP static void scatter(uint64_t steps) {
  volatile uint64_t* const array = targets;
  const uint64_t wrap = mask;
  uint64_t state = seed;
  while (steps--) {
    state = next_random(state);
    array[state >> 32 & wrap] = state;
  }
  seed = state;
}

LOOP static void share(volatile uint64_t* counter, uint64_t steps) {
  while (steps--) {
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
  }
}

// What sharing costs depends on where the host has put the two CPUs, so it has a twin that can take
// turns with it in one run.
LOOP static void keep_apart(volatile uint64_t* counter, uint64_t steps) {
  while (steps--) {
    __atomic_fetch_add(counter, 2, __ATOMIC_RELAXED);
  }
}

// The stores to the stack queue behind the one to the counter, and get much of its time.
LOOP static void share_plainly(volatile uint64_t* counter, uint64_t steps) {
  while (steps--) {
    ++*counter;
    for (volatile int work = 0; work < 3; ++work) {
    }
  }
}

LOOP static void watch(volatile uint64_t* counter, uint64_t steps) {
  uint64_t sum = 0;
  for (steps *= 6; steps != 0; --steps) {
    sum = next_random(sum + *counter);
  }
  sink = sum;
}

struct Sharer {
  void (*run)(volatile uint64_t* counter, uint64_t steps);
  uint64_t steps;
  size_t distance;  // between the two counters
  void (*second)(volatile uint64_t* counter, uint64_t steps);
};

static void* run_second(void* argument) {
  const struct Sharer* const sharer = argument;
  sharer->second(&counters[sharer->distance], sharer->steps);
  return NULL;
}

static void run_both(struct Sharer sharer) {
  pthread_t second;
  pthread_create(&second, NULL, run_second, &sharer);
  sharer.run(&counters[0], sharer.steps);
  pthread_join(second, NULL);
}

static void both_share(uint64_t steps) {
  run_both((struct Sharer){share, steps, counter_distance, share});
}

static void both_share_plainly(uint64_t steps) {
  run_both((struct Sharer){share_plainly, steps, counter_distance, share_plainly});
}

static void share_with_reader(uint64_t steps) {
  run_both((struct Sharer){share, steps, counter_distance, watch});
}

static void plainly_with_reader(uint64_t steps) {
  run_both((struct Sharer){share_plainly, steps, counter_distance, watch});
}

static void both_keep_apart(uint64_t steps) {
  run_both((struct Sharer){keep_apart, steps, kApart, keep_apart});
}

LOOP static void divide(uint64_t steps) {
  double value = 1;
  while (steps--) {
    value = (double)((volatile uint64_t*)hot)[steps % 64] / (value + 1) / (value + 2) + 1;
  }
  sink = (uint64_t)value;
}

static const struct Loop {
  const char* name;
  void (*run)(uint64_t steps);
  double steps_a_second;
  uint64_t** array;  // that it needs
} loops[] = {
    {"chase", chase, 6e6, &words},
    {"gather", gather, 7e7, &words},
    {"scan", scan, 2.5e8, &words},
    {"dense_scan", dense_scan, 1.2e9, &words},
    {"rare_miss", rare_miss, 4e6, &words},
    {"scatter", scatter, 8e7, &targets},
    {"share", both_share, 2e7, NULL},
    {"share_plainly", both_share_plainly, 4e7, NULL},
    {"share_with_reader", share_with_reader, 2e7, NULL},
    {"plainly_with_reader", plainly_with_reader, 4e7, NULL},
    {"keep_apart", both_keep_apart, 2e7, NULL},
    {"divide", divide, 9e7, NULL},
};
enum { kLoops = sizeof loops / sizeof *loops };

static double cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

LOOP static void set_up(uint64_t count, int has_words, int has_targets) {
  mask = count - 1;
  words = malloc(count * sizeof *words);
  targets = malloc(count * sizeof *targets);
  for (uint64_t index = 0; index < count && has_words; ++index) {
    words[index] = (index * 1664525 + 1013904223) & mask;
  }
  for (uint64_t index = 0; index < count && has_targets; ++index) {
    targets[index] = index;
  }
  for (uint64_t index = 0; index < 64; ++index) {
    hot[index] = (index * 5 + 1) % 64;
  }
}

int main(int argc, char** argv) {
  if (argc < 4) {
    fputs("usage: twin_loops near|far|BYTES SCALE LOOP...\n", stderr);
    return 2;
  }
  const int is_near = strcmp(argv[1], "near") == 0;
  const uint64_t bytes = strtoull(argv[1], NULL, 10);
  const double scale = strtod(argv[2], NULL);
  int is_chosen[kLoops] = {0};
  int has_words = 0;
  int has_targets = 0;
  for (int arg = 3; arg < argc; ++arg) {
    for (int loop = 0; loop < kLoops; ++loop) {
      if (strcmp(argv[arg], loops[loop].name) == 0) {
        is_chosen[loop] = 1;
        has_words |= loops[loop].array == &words;
        has_targets |= loops[loop].array == &targets;
      }
    }
  }
  counter_distance = is_near ? kApart : 1;
  set_up(bytes != 0 ? bytes / 8 : is_near ? kNearWords : kFarWords, has_words, has_targets);

  double seconds[kLoops] = {0};
  for (int slice = 0; slice < kSlices; ++slice) {
    for (int loop = 0; loop < kLoops; ++loop) {
      if (is_chosen[loop]) {
        const double start = cpu_seconds();
        loops[loop].run((uint64_t)(loops[loop].steps_a_second * scale / kSlices));
        seconds[loop] += cpu_seconds() - start;
      }
    }
  }
  for (int loop = 0; loop < kLoops; ++loop) {
    if (is_chosen[loop]) {
      printf("%s %.6f\n", loops[loop].name, seconds[loop]);
    }
  }
  return 0;
}
