// Bills the subscribers of a telephone network as a call is forwarded from one to the next.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef FIXED
#include "advised.h"
#else
struct Subscriber {
  uint32_t tariff;
  char name[76];
  uint64_t seconds_used;
  char street[88];
  int64_t credit;
  char email[80];
  uint32_t home_cell;
  char notes[68];
  uint32_t calls;
};
#endif

enum { kSubscribers = 24000, kDays = 50, kCallsPerDay = 300000 };

static struct Subscriber* directory[kSubscribers];

static uint32_t scramble(uint32_t value) {
  value = (value ^ value >> 16) * 0x7feb352dU;
  return value ^ value >> 15;
}

static uint32_t bill(struct Subscriber* subscriber, uint32_t route) {
  const uint32_t seconds = 5 + (route >> 24);
  subscriber->seconds_used += seconds;
  subscriber->credit -= seconds * subscriber->tariff;
  subscriber->calls++;
  return subscriber->home_cell + subscriber->calls +
         (uint32_t)(subscriber->credit ^ subscriber->seconds_used);
}

static uint32_t sign_statement(uint32_t signature) {
  for (uint32_t round = 0; round < 1200000; round++) {
    signature = scramble(signature + round);
  }
  return signature;
}

int main(void) {
  for (uint32_t number = 0; number < kSubscribers; number++) {
    struct Subscriber* subscriber = calloc(1, sizeof *subscriber);
    if (!subscriber) {
      abort();
    }
    subscriber->tariff = 1 + number % 9;
    subscriber->credit = 5000000;
    subscriber->home_cell = scramble(number) % 4096;
    snprintf(subscriber->name, sizeof subscriber->name, "line %u", number);
    directory[number] = subscriber;
  }
  uint32_t route = 1;
  for (int day = 0; day < kDays; day++) {
    for (int call = 0; call < kCallsPerDay; call++) {
      route = scramble(route + bill(directory[route % kSubscribers], route));
    }
    route = sign_statement(route);
  }
  printf("%u\n", route);
  for (int number = 0; number < kSubscribers; number++) {
    free(directory[number]);
  }
}
