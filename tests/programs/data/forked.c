// A child uses an array that it inherited. Its parent meanwhile frees that array, and gives the
// address to another site.

#include <sys/wait.h>
#include <unistd.h>

#include "truth.h"

enum { kCount = 1024 };

DEFINE_STEP(step_child)
DEFINE_STEP(step_parent)

static void repeat(void (*step)(struct Particle*, long), struct Particle* all, double seconds) {
  scatter(all, kCount);
  REPEAT_FOR(seconds) {
    for (int round = 0; round < 100; ++round) {
      step(all, kCount);
    }
  }
}

int main(int argc, char** argv) {
  const double seconds = seconds_argument(argc, argv) / 2;
  const char* object;
  struct Particle* first = ALLOCATED(object, "Particle[1024]", malloc(kCount * sizeof *first));
  announce_step("step_child", first, kCount, object);
  if (fork() == 0) {
    repeat(step_child, first, seconds);
    return 0;
  }
  free(first);
  struct Particle* second = ALLOCATED(object, "Particle[1024]", malloc(kCount * sizeof *second));
  announce_step("step_parent", second, kCount, object);
  repeat(step_parent, second, seconds);
  int status = 0;
  wait(&status);
  return status;
}
