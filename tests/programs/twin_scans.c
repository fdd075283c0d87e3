// Walks down the columns of a matrix, with several kinds of work for each element. Another shape
// runs the same instructions, so a small one is the twin of a large one.
// Usage: twin_scans LOOP STRIDE ROWS COLUMNS
//
// It runs for half a second, and prints the nanoseconds of CPU time for each element.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LOOP __attribute__((noinline))

typedef union {
  uint32_t word;
  float real;
} Cell;

static size_t stride;  // in cells, of which a column is two wide
static size_t rows;
volatile uint64_t sink;

LOOP static void sum(volatile Cell* column, size_t step, size_t end) {
  uint64_t total = 0;
  for (size_t at = 0; at < end; at += step) {
    total += column[at].word;
  }
  sink = total;
}

LOOP static void float_sum(volatile Cell* column, size_t step, size_t end) {
  float total = 0;
  for (size_t at = 0; at < end; at += step) {
    total += column[at].real;
  }
  sink = total > 1;
}

LOOP static void store(volatile Cell* column, size_t step, size_t end) {
  for (size_t at = 0; at < end; at += step) {
    column[at].word = (uint32_t)at;
  }
}

LOOP static void update(volatile Cell* column, size_t step, size_t end) {
  for (size_t at = 0; at < end; at += step) {
    column[at].word += (uint32_t)at;
  }
}

LOOP static void dot(volatile Cell* column, size_t step, size_t end) {
  uint64_t count = 0;
  for (size_t at = 0; at < end; at += step) {
    count += column[at].real * 0.5F + column[at + 1].real * 0.4F + column[at + 2].real * 0.3F > 9;
  }
  sink = count;
}

static uint64_t scramble(uint64_t value) { return (value ^ value >> 31) * 0x9e3779b97f4a7c15U; }

// Each element's work is its own.
LOOP static void mix(volatile Cell* column, size_t step, size_t end) {
  uint64_t total = 0;
  for (size_t at = 0; at < end; at += step) {
    total += scramble(scramble(scramble(column[at].word + at)));
  }
  sink = total;
}

// Each element's work needs the last one's.
LOOP static void hash(volatile Cell* column, size_t step, size_t end) {
  uint64_t state = 1;
  for (size_t at = 0; at < end; at += step) {
    state = scramble(state + column[at].word);
  }
  sink = state;
}

// The same, by way of memory.
LOOP static void recur(volatile Cell* column, size_t step, size_t end) {
  for (size_t at = step; at < end; at += step) {
    column[at].real = column[at - step].real * 0.5F + 1;
  }
}

static const struct Loop {
  const char* name;
  void (*run)(volatile Cell* column, size_t step, size_t end);
} loops[] = {
    {"sum", sum}, {"float_sum", float_sum}, {"store", store}, {"update", update}, {"dot", dot},
    {"mix", mix}, {"hash", hash},           {"recur", recur}};

static double cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double nanoseconds_each(const struct Loop* loop, Cell* cells, size_t columns) {
  const size_t walks_between_clocks = 1000000 / rows + 1;
  const double start = cpu_seconds();
  size_t walks = 0;
  while (walks % walks_between_clocks != 0 || cpu_seconds() < start + 0.5) {
    loop->run(cells + walks++ % columns * 2, stride, stride * rows);
  }
  return (cpu_seconds() - start) * 1e9 / (double)(walks * rows);
}

int main(int argc, char** argv) {
  for (size_t index = 0; argc == 5 && index < sizeof loops / sizeof *loops; ++index) {
    if (strcmp(argv[1], loops[index].name) == 0) {
      stride = strtoul(argv[2], NULL, 10) / sizeof(Cell);
      rows = strtoul(argv[3], NULL, 10);
      const size_t count = stride * (rows + 1);
      Cell* const cells = malloc(count * sizeof *cells);
      for (size_t at = 0; at < count; ++at) {
        cells[at].real = 1;
      }
      printf("%f\n", nanoseconds_each(&loops[index], cells, strtoul(argv[4], NULL, 10)));
      free(cells);
      return 0;
    }
  }
  fputs("usage: twin_scans LOOP STRIDE ROWS COLUMNS\n", stderr);
  return 2;
}
