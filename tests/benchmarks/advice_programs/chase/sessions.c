// Charges requests to their sessions, which a chained hash table finds by id.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct Session {
  uint64_t id;
  char user[56];
  char agent[72];
  struct Session* next;
  char address[48];
  char token[80];
  uint32_t requests;
  uint32_t quota;
  uint64_t opened;
};

enum { kSessions = 40000, kBuckets = 1 << 14, kRequests = 8000000 };

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

#ifdef FIXED
enum { kSlots = 1 << 17 };

static struct Session slots[kSlots];

// Or the free slot that it would have.
static struct Session* find(uint64_t id) {
  uint64_t slot = id % kSlots;
  while (slots[slot].id != id && slots[slot].id != 0) {
    slot = (slot + 1) % kSlots;
  }
  return &slots[slot];
}

static struct Session* add(uint64_t id) { return find(id); }
#else
static struct Session* buckets[kBuckets];

static struct Session* find(uint64_t id) {
  struct Session* session = buckets[id % kBuckets];
  while (session->id != id) {
    session = session->next;
  }
  return session;
}

static struct Session* add(uint64_t id) {
  struct Session* session = calloc(1, sizeof *session);
  session->next = buckets[id % kBuckets];
  buckets[id % kBuckets] = session;
  return session;
}
#endif

static void open_session(uint64_t id) {
  struct Session* session = add(id);
  session->id = id;
  session->quota = 50 + id % 100;
  session->opened = id >> 40;
  session->user[0] = 'u';
}

__attribute__((noinline)) static uint64_t charge(uint64_t id) {
  struct Session* session = find(id);
  return ++session->requests <= session->quota ? session->requests : 0;
}

int main(void) {
  for (uint64_t number = 0; number < kSessions; ++number) {
    open_session(mix(number + 1));
  }
  uint64_t checksum = 0;
  for (uint64_t request = 0; request < kRequests; ++request) {
    checksum = mix(checksum + charge(mix(mix(checksum + request) % kSessions + 1)));
  }
  printf("%llu\n", (unsigned long long)checksum);
  return 0;
}
