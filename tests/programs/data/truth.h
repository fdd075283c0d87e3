#pragma once

// What the programs with known data share. Each is run as `PROGRAM [CPU_SECONDS]`, and prints what
// its hot functions touch, a line for each run of fields:
//
//   FUNCTION <tab> ADDRESS SIZE STRIDE COUNT <tab> OBJECT <tab> FIELD

#include "../known_answer.h"

#define TEXT_OF(number) #number
#define LINE_TEXT(line) TEXT_OF(line)

// Evaluates an expression that allocates, and sets `object` to the name that its result should get.
#define ALLOCATED(object, what, ...) \
  ((object) = what " allocated at " SOURCE_NAME ":" LINE_TEXT(__LINE__), __VA_ARGS__)

#define TOUCHES_EACH(function, first, stride, count, object, field)                      \
  printf("%s\t%p %zu %zu %zu\t%s\t%s\n", function, (const void*)&(first), sizeof(first), \
         (size_t)(stride), (size_t)(count), object, field)
#define TOUCHES(function, member, object, field) TOUCHES_EACH(function, member, 0, 1, object, field)

#define REPEAT_FOR(seconds) \
  for (const double end = thread_seconds() + (seconds); thread_seconds() < end;)

enum { kParticles = 32768 };

struct Particle {
  double x, y, z;
  double vx, vy, vz;
  long id;
  long age;
};

// Defines `function`, which updates one member of each particle and reads another.
#define DEFINE_STEP(function)                                          \
  HOT_FUNCTION void function(struct Particle* particles, long count) { \
    for (long i = 0; i < count; ++i) {                                 \
      particles[i].x += particles[i].vx;                               \
    }                                                                  \
  }

static inline void announce_step(const char* function, const struct Particle* particles,
                                 size_t count, const char* object) {
  TOUCHES_EACH(function, particles->x, sizeof *particles, count, object, "Particle::x");
  TOUCHES_EACH(function, particles->vx, sizeof *particles, count, object, "Particle::vx");
  fflush(stdout);
}

static inline void scatter(struct Particle* particles, long count) {
  for (long i = 0; i < count; ++i) {
    particles[i].x = 0;
    particles[i].vx = (double)i;
  }
}
