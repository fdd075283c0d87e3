// Two workers score records, and each keeps statistics in its own element of one array.

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#ifdef FIXED
#include "advised.h"
#else
struct Stats {
  uint64_t records;
  uint64_t total;
  uint64_t odd;
};
#endif

enum { kWorkers = 2, kRecords = 70000000, kRounds = 3 };

static _Alignas(64) struct Stats stats[kWorkers];

static uint64_t score(uint64_t record) {
  for (int round = 0; round < kRounds; ++round) {
    record = (record ^ record >> 29) * 0xbf58476d1ce4e5b9;
  }
  return record >> 40;
}

__attribute__((noinline)) void account(struct Stats* own, uint64_t points) {
  ++own->records;
  own->total += points;
  own->odd += points & 1;
}

static void* work(void* own) {
  uint64_t points = (uint64_t)((struct Stats*)own - stats);
  for (uint64_t record = 0; record < kRecords; ++record) {
    points = score(record + points);
    account(own, points);
  }
  return NULL;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, work, &stats[1]);
  work(&stats[0]);
  pthread_join(other, NULL);
  printf("%lu\n", stats[0].total + stats[1].total + stats[0].odd + stats[1].records);
}
