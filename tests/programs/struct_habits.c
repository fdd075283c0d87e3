// Ways of using structs that call for one edit each. It runs the one that its argument names.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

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

// The same work in 128 functions, of which none waits for long.
enum { kParts = 128 };
#define ADVANCE_PART(high, low)                                                           \
  __attribute__((noinline)) static void advance_##high##low(struct particle* particles) { \
    const int first = 0x##high##low * (kCount / kParts);                                  \
    for (int index = first; index < first + kCount / kParts; ++index) {                   \
      particles[index].x += particles[index].vx;                                          \
    }                                                                                     \
  }
#define CALL_PART(high, low) advance_##high##low(particles);
// clang-format off
#define EACH_LOW(make, high)                                                                     \
  make(high, 0) make(high, 1) make(high, 2) make(high, 3) make(high, 4) make(high, 5)            \
  make(high, 6) make(high, 7) make(high, 8) make(high, 9) make(high, a) make(high, b)            \
  make(high, c) make(high, d) make(high, e) make(high, f)
#define EACH_PART(make)                                                                          \
  EACH_LOW(make, 0) EACH_LOW(make, 1) EACH_LOW(make, 2) EACH_LOW(make, 3) EACH_LOW(make, 4)      \
  EACH_LOW(make, 5) EACH_LOW(make, 6) EACH_LOW(make, 7)
// clang-format on

EACH_PART(ADVANCE_PART)

static void advance_in_parts(struct particle* particles) { EACH_PART(CALL_PART) }

// Where it goes next is a hash of what it has read, so only the struct's layout can help.
__attribute__((noinline)) static uint64_t wander(struct particle** particles, uint64_t state) {
  for (int step = 0; step < 10000; ++step) {
    const struct particle* particle = particles[state % (kCount / 2)];
    const double value = particle->x;
    state = mix(state + (uint64_t)(value + particle[(int)value >> 30].vx));
  }
  return state;
}

// So much work follows each miss that the next cannot begin meanwhile.
__attribute__((always_inline)) static inline uint64_t look_up(const struct particle* particles,
                                                              uint64_t key) {
  uint64_t value = (uint64_t)particles[mix(key) % kCount].x;
  for (int round = 0; round < 50; ++round) {
    value = value * value + key;
  }
  return value;
}

#define CALLER(number)                                                      \
  __attribute__((noinline, aligned(1024))) static uint64_t caller_##number( \
      const struct particle* particles, uint64_t first) {                   \
    uint64_t sum = 0;                                                       \
    for (uint64_t key = first; key < first + 10000; ++key) {                \
      sum += look_up(particles, key * (number));                            \
    }                                                                       \
    return sum;                                                             \
  }
CALLER(3)
CALLER(5)
CALLER(7)

__attribute__((noinline)) static uint64_t total_size(const struct stat* files) {
  uint64_t total = 0;
  for (int index = 0; index < kCount; ++index) {
    total += (uint64_t)files[index].st_size;
  }
  return total;
}

typedef struct Link {
  struct Link* next;
  uint64_t value;
  char note[240];
} Link;

// Its nodes lie one after another, so the walk looks like a scan.
__attribute__((noinline)) static uint64_t sum_new_list(void) {
  static Link* first;
  for (int index = 0; index < kCount; ++index) {
    Link* link = malloc(sizeof *link);
    *link = (Link){.next = first, .value = (uint64_t)index};
    first = link;
  }
  uint64_t sum = 0;
  while (has_time()) {
    for (const Link* link = first; link != NULL; link = link->next) {
      sum += link->value;
    }
  }
  return sum;
}

typedef struct Trie {
  struct Trie* children[26];
} Trie;

__attribute__((noinline)) static uint64_t spell(void) {
  static Trie root;
  uint64_t letters = 0;
  for (uint64_t word = 0; word % 100000 != 0 || word < 500000 || has_time(); ++word) {
    Trie* node = &root;
    for (uint64_t rest = mix(word % 100000) >> 24; rest != 0; rest /= 26, ++letters) {
      Trie** child = &node->children[rest % 26];
      node = *child != NULL ? *child : (*child = calloc(1, sizeof *node));
    }
  }
  return letters;
}

typedef struct {
  uint32_t links[4];
} Page;

// Any of a page's links may be the next, so no order of the pages is better than another.
__attribute__((noinline)) static uint64_t surf(void) {
  enum { kPages = 1 << 22 };
  Page* pages = malloc(kPages * sizeof *pages);
  for (uint64_t link = 0; link < 4UL * kPages; ++link) {
    pages[link / 4].links[link % 4] = mix(link) % kPages;
  }
  uint32_t page = 0;
  for (uint64_t click = 0; click % 100000 != 0 || has_time(); ++click) {
    page = pages[page].links[mix(click) % 4];
  }
  free(pages);
  return page;
}

typedef struct {
  uint32_t always;
  uint32_t often;
} Pair;

// Either field alone would nearly fit in L2, but the two take turns in it.
__attribute__((noinline)) static uint64_t hop(void) {
  const long level_2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
  const uint64_t count = 3 * (uint64_t)(level_2 > 0 ? level_2 : 1 << 20) / sizeof(Pair);
  Pair* pairs = malloc(count * sizeof *pairs);
  memset(pairs, 1, count * sizeof *pairs);
  uint64_t state = 1;
  for (uint64_t step = 0; step % 100000 != 0 || has_time(); ++step) {
    const Pair* pair = &pairs[(state >> 32) * count >> 32];
    state = (state + pair->always + (step % 4 != 0 ? pair->often : 0)) * 0x9e3779b97f4a7c15U;
  }
  free(pairs);
  return state;
}

int main(int argc, char** argv) {
  volatile uint64_t result = 1;
  if (argc == 2 && (strcmp(argv[1], "scan") == 0 || strcmp(argv[1], "parts") == 0)) {
    struct particle* particles = malloc(kCount * sizeof *particles);
    for (int index = 0; index < kCount; ++index) {
      set_up(&particles[index], index);
    }
    while (has_time()) {
      (argv[1][0] == 's' ? advance : advance_in_parts)(particles);
    }
    free(particles);
  } else if (argc == 2 && strcmp(argv[1], "look-ups") == 0) {
    struct particle* particles = malloc(kCount * sizeof *particles);
    for (int index = 0; index < kCount; ++index) {
      set_up(&particles[index], index);
    }
    for (uint64_t first = 0; has_time(); first += 10000) {
      result = caller_3(particles, first) + caller_5(particles, first) + caller_7(particles, first);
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
  } else if (argc == 2 && strcmp(argv[1], "list") == 0) {
    result = sum_new_list();
  } else if (argc == 2 && strcmp(argv[1], "trie") == 0) {
    result = spell();
  } else if (argc == 2 && strcmp(argv[1], "surf") == 0) {
    result = surf();
  } else if (argc == 2 && strcmp(argv[1], "hop") == 0) {
    result = hop();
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
