// Loads whose cache level is known: `access_patterns PATTERN BYTES [CPU_SECONDS [STRIDE]]`.
// Chases and gathers load only one word of each line, at word_of(line), so an address can be
// checked.

#include <pthread.h>
#include <string.h>

#include "known_answer.h"

#define BATCH 200000

static char* data;
static uint64_t line_count;
static uint64_t stride = 8;
static double seconds;
_Alignas(64) uint64_t counters[8];
uint64_t small[4][64];

static inline uint64_t word_of(uint64_t line) { return line * 64 + (line * 5 >> 2) % 8 * 8; }

static inline uint64_t any_line(uint64_t random, uint64_t lines) {
  return (random >> 32) * lines >> 32;
}

HOT_FUNCTION uint64_t chase(uint64_t pointer) {
  for (long i = 0; i < BATCH; ++i) {
    pointer = *(uint64_t*)pointer;  // NOLINT(performance-no-int-to-ptr)
  }
  return pointer;
}

// The loads do not depend on each other, so their misses overlap.
HOT_FUNCTION uint64_t gather(uint64_t state, const char* table, uint64_t lines) {
  uint64_t sum = 0;
  for (long i = 0; i < BATCH; ++i) {
    state = next_random(state);
    sum += *(const uint64_t*)(table + word_of(any_line(state, lines)));
  }
  return state + (sum == 1);
}

HOT_FUNCTION uint64_t one_miss(uint64_t state, const char* table, uint64_t lines) {
  uint64_t sum = 0;
  for (long i = 0; i < BATCH; ++i) {
    state = next_random(state);
    sum += small[0][state >> 58] + small[1][(state >> 52) % 64];
    sum += *(const uint64_t*)(table + word_of(any_line(state, lines)));
    sum += small[2][(state >> 46) % 64] + small[3][(state >> 40) % 64];
  }
  return state + (sum == 1);
}

HOT_FUNCTION uint64_t scan(const char* table, uint64_t bytes, uint64_t step) {
  uint64_t sum = 0;
  for (uint64_t offset = 0; offset < bytes; offset += step) {
    sum += *(const uint64_t*)(table + offset);
  }
  return sum;
}

HOT_FUNCTION void count_atomically(uint64_t* counter) {
  for (long i = 0; i < BATCH; ++i) {
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
  }
}

HOT_FUNCTION void count_plainly(volatile uint64_t* counter) {
  for (long i = 0; i < BATCH; ++i) {
    ++*counter;
  }
}

// Sattolo's shuffle makes one cycle of all the lines.
static void link_lines(void) {
  uint64_t state = 1;
  for (uint64_t line = line_count - 1; line > 0; --line) {
    state = next_random(state);
    uint64_t* here = (uint64_t*)(data + word_of(line));
    uint64_t* there = (uint64_t*)(data + word_of(any_line(state, line)));
    const uint64_t held = *here;
    *here = *there;
    *there = held;
  }
}

static const char* pattern;

static bool is(const char* name) { return strcmp(pattern, name) == 0; }

static void* run(void* counter) {
  uint64_t state = is("chase") ? (uint64_t)data : (uint64_t)counter;
  uint64_t accesses = 0;
  const double start = thread_seconds();
  for (; thread_seconds() < start + seconds; accesses += BATCH) {
    if (is("chase")) {
      state = chase(state);
    } else if (is("gather") || is("two_gathers")) {
      state = gather(state, data, line_count);
    } else if (is("one_miss")) {
      state = one_miss(state, data, line_count);
    } else if (is("scan")) {
      uint64_t done = 0;
      for (; done < BATCH; done += line_count * 64 / stride) {
        state += scan(data, line_count * 64, stride);
      }
      accesses += done - BATCH;
    } else if (is("atomics") || is("contended_atomics")) {
      count_atomically(counter);
    } else if (is("contended_stores")) {
      count_plainly(counter);
    } else {
      fprintf(stderr, "no such pattern: %s\n", pattern);
      exit(2);
    }
  }
  printf("nanoseconds %.2f\n", (thread_seconds() - start) * 1e9 / (double)accesses);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fputs("usage: access_patterns PATTERN BYTES [CPU_SECONDS [STRIDE]]\n", stderr);
    return 2;
  }
  pattern = argv[1];
  line_count = (strtoull(argv[2], NULL, 0) + 4095) / 4096 * 64;
  seconds = seconds_argument(argc - 2, argv + 2);
  stride = argc > 4 ? strtoull(argv[4], NULL, 0) : stride;
  data = aligned_alloc(4096, line_count * 64);
  announce("data", data, line_count * 64);
  announce("counters", counters, sizeof counters);
  for (uint64_t line = 0; line < line_count; ++line) {
    *(char**)(data + word_of(line)) = data + word_of(line);
  }
  if (is("chase")) {
    link_lines();
  }
  pthread_t other;
  const bool has_other = is("contended_atomics") || is("contended_stores") || is("two_gathers");
  if (has_other && pthread_create(&other, NULL, run, &counters[1]) != 0) {
    return 1;
  }
  run(&counters[0]);
  return has_other ? pthread_join(other, NULL) : 0;
}
