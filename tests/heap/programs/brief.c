// Allocates one small block and ends. With an argument it first works for a while, and then goes on
// to use the block.
#include "../../programs/known_answer.h"

int main(int count, char** arguments) {
  const double seconds = count > 1 ? seconds_argument(count, arguments) : 0;
  while (thread_seconds() < seconds) {
  }
  volatile long* const block = calloc(1, 808);
  while (thread_seconds() < 4 * seconds) {
    for (int step = 0; step < 1000000; ++step) {
      block[step % 100] += step;
    }
  }
  return (int)block[100];
}
