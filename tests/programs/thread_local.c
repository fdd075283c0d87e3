// Updates random places in a thread-local array, which x86-64 addresses through a segment base.

#include "known_answer.h"

#define INDEX_BITS 20

_Thread_local uint64_t slots[1 << INDEX_BITS];

HOT_FUNCTION uint64_t update_slots(uint64_t state, long count) {
  for (long i = 0; i < count; ++i) {
    state = next_random(state) + slots[state >> (64 - INDEX_BITS)]++;
  }
  return state;
}

int main(int argc, char** argv) {
  announce("slots", slots, sizeof slots);
  const double end = thread_seconds() + seconds_argument(argc, argv);
  for (uint64_t state = 1; thread_seconds() < end;) {
    state = update_slots(state, 100000);
  }
  return 0;
}
