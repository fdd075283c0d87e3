// Two sites, with two types, take turns at one address.

#include "truth.h"

enum { kCount = 1024, kTurns = 10 };

struct Account {
  long owner;
  long balance;
  char note[48];
};

DEFINE_STEP(step)

HOT_FUNCTION void pay(struct Account* accounts) {
  for (long i = 0; i < kCount; ++i) {
    accounts[i].balance += i;
  }
}

HOT_FUNCTION uintptr_t use_particles(double seconds) {
  const char* object;
  struct Particle* all = ALLOCATED(object, "Particle[1024]", malloc(kCount * sizeof *all));
  scatter(all, kCount);
  announce_step("step", all, kCount, object);
  REPEAT_FOR(seconds) {
    for (int round = 0; round < 100; ++round) {
      step(all, kCount);
    }
  }
  const uintptr_t address = (uintptr_t)all;
  free(all);
  return address;
}

HOT_FUNCTION uintptr_t use_accounts(double seconds) {
  const char* object;
  struct Account* all = ALLOCATED(object, "Account[1024]", calloc(kCount, sizeof *all));
  TOUCHES_EACH("pay", all->balance, sizeof *all, kCount, object, "Account::balance");
  REPEAT_FOR(seconds) {
    for (int round = 0; round < 100; ++round) {
      pay(all);
    }
  }
  const uintptr_t address = (uintptr_t)all;
  free(all);
  return address;
}

int main(int argc, char** argv) {
  const double seconds = seconds_argument(argc, argv) / (2 * kTurns);
  bool reused = false;
  for (int turn = 0; turn < kTurns; ++turn) {
    reused |= use_particles(seconds) == use_accounts(seconds);
  }
  return reused ? 0 : 1;
}
