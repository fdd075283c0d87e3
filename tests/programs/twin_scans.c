// Walks down the columns of a matrix, with several kinds of work for each element.
// Usage: twin_scans LOOP STRIDE ROWS COLUMNS
//
// The machine's speed wanders, so the loop takes turns with its twin: a copy that takes as many
// lines from an array that fits in any L2, but in no L1. It prints the nanoseconds of CPU time that
// each took for an element, the twin first.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BODY __attribute__((always_inline)) static inline
#define COPY __attribute__((noinline, aligned(64))) static
// The comments differ, or the compiler would keep only one copy.
#define LOOP_AND_TWIN(name)                                                  \
  COPY void name(volatile Cell* column, size_t step, size_t end) {           \
    __asm__ volatile("/* loop */");                                          \
    name##_body(column, step, end);                                          \
  }                                                                          \
  COPY void twin_of_##name(volatile Cell* column, size_t step, size_t end) { \
    __asm__ volatile("/* twin */");                                          \
    name##_body(column, step, end);                                          \
  }

typedef union {
  uint32_t word;
  float real;
} Cell;

volatile uint64_t sink;

BODY void sum_body(volatile Cell* column, size_t step, size_t end) {
  uint64_t total = 0;
  for (size_t at = 0; at < end; at += step) {
    total += column[at].word;
  }
  sink = total;
}
LOOP_AND_TWIN(sum)

BODY void float_sum_body(volatile Cell* column, size_t step, size_t end) {
  float total = 0;
  for (size_t at = 0; at < end; at += step) {
    total += column[at].real;
  }
  sink = total > 1;
}
LOOP_AND_TWIN(float_sum)

BODY void store_body(volatile Cell* column, size_t step, size_t end) {
  for (size_t at = 0; at < end; at += step) {
    column[at].word = (uint32_t)at;
  }
}
LOOP_AND_TWIN(store)

BODY void update_body(volatile Cell* column, size_t step, size_t end) {
  for (size_t at = 0; at < end; at += step) {
    column[at].word += (uint32_t)at;
  }
}
LOOP_AND_TWIN(update)

BODY void dot_body(volatile Cell* column, size_t step, size_t end) {
  uint64_t count = 0;
  for (size_t at = 0; at < end; at += step) {
    count += column[at].real * 0.5F + column[at + 1].real * 0.4F + column[at + 2].real * 0.3F > 9;
  }
  sink = count;
}
LOOP_AND_TWIN(dot)

static uint64_t scramble(uint64_t value) { return (value ^ value >> 31) * 0x9e3779b97f4a7c15U; }

// Each element's work is its own.
BODY void mix_body(volatile Cell* column, size_t step, size_t end) {
  uint64_t total = 0;
  for (size_t at = 0; at < end; at += step) {
    total += scramble(scramble(scramble(column[at].word + at)));
  }
  sink = total;
}
LOOP_AND_TWIN(mix)

// Each element's work needs the last one's.
BODY void hash_body(volatile Cell* column, size_t step, size_t end) {
  uint64_t state = 1;
  for (size_t at = 0; at < end; at += step) {
    state = scramble(state + column[at].word);
  }
  sink = state;
}
LOOP_AND_TWIN(hash)

// The same, by way of memory.
BODY void recur_body(volatile Cell* column, size_t step, size_t end) {
  for (size_t at = step; at < end; at += step) {
    column[at].real = column[at - step].real * 0.5F + 1;
  }
}
LOOP_AND_TWIN(recur)

typedef void Walk(volatile Cell* column, size_t step, size_t end);

#define ENTRY(name) {#name, name, twin_of_##name}
static const struct Loop {
  const char* name;
  Walk* walk;
  Walk* twin;
} loops[] = {ENTRY(sum), ENTRY(float_sum), ENTRY(store), ENTRY(update),
             ENTRY(dot), ENTRY(mix),       ENTRY(hash),  ENTRY(recur)};

enum { kLineBytes = 64, kTwinBytes = 96000, kTurns = 20 };

struct Matrix {
  Cell* cells;
  size_t stride;  // in cells, of which a column is two wide
  size_t rows;
  size_t columns;
  size_t walks;
  double seconds;
};

static double cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static struct Matrix make_matrix(size_t stride_bytes, size_t rows, size_t columns) {
  const size_t stride = stride_bytes / sizeof(Cell);
  const size_t count = stride * (rows + 1);
  Cell* const cells = malloc(count * sizeof *cells);
  for (size_t at = 0; at < count; ++at) {
    cells[at].real = 1;
  }
  return (struct Matrix){cells, stride, rows, columns, 0, 0};
}

static void take_turn(Walk* walk, struct Matrix* matrix, double seconds) {
  const size_t walks_between_clocks = 1000000 / matrix->rows + 1;
  const double start = cpu_seconds();
  do {
    walk(matrix->cells + matrix->walks++ % matrix->columns * 2, matrix->stride,
         matrix->stride * matrix->rows);
  } while (matrix->walks % walks_between_clocks != 0 || cpu_seconds() < start + seconds);
  matrix->seconds += cpu_seconds() - start;
}

static double nanoseconds_each(const struct Matrix* matrix) {
  return matrix->seconds * 1e9 / (double)(matrix->walks * matrix->rows);
}

int main(int argc, char** argv) {
  for (size_t index = 0; argc == 5 && index < sizeof loops / sizeof *loops; ++index) {
    if (strcmp(argv[1], loops[index].name) == 0) {
      const size_t stride = strtoul(argv[2], NULL, 10);
      const size_t twin_stride = stride < kLineBytes ? stride : kLineBytes;
      struct Matrix far =
          make_matrix(stride, strtoul(argv[3], NULL, 10), strtoul(argv[4], NULL, 10));
      struct Matrix near = make_matrix(twin_stride, kTwinBytes / twin_stride, 1);
      for (int turn = 0; turn < kTurns; ++turn) {
        take_turn(loops[index].walk, &far, 0.04);
        take_turn(loops[index].twin, &near, 0.004);
      }
      printf("%f %f\n", nanoseconds_each(&near), nanoseconds_each(&far));
      free(near.cells);
      free(far.cells);
      return 0;
    }
  }
  fputs("usage: twin_scans LOOP STRIDE ROWS COLUMNS\n", stderr);
  return 2;
}
