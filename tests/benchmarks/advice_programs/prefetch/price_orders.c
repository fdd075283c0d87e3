// Prices a list of orders, each by the rate of its account.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kAccounts = 1 << 25, kOrders = 1 << 21, kRounds = 4, kAhead = 16 };

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

static uint64_t price(const uint64_t* rates, const uint32_t* accounts) {
  uint64_t total = 0;
  for (size_t order = 0; order < kOrders; ++order) {
#ifdef FIXED
    __builtin_prefetch(&rates[accounts[(order + kAhead) % kOrders]]);
#endif
    uint64_t rate = rates[accounts[order]];
    const uint64_t tiers = 12 + rate % 8;
    for (uint64_t tier = 0; tier < tiers; ++tier) {
      rate = mix(rate + tier);
    }
    total += rate;
  }
  return total;
}

int main(void) {
  uint64_t* rates = malloc(sizeof *rates * kAccounts);
  uint32_t* accounts = malloc(sizeof *accounts * kOrders);
  for (size_t account = 0; account < kAccounts; ++account) {
    rates[account] = mix(account);
  }
  uint64_t checksum = 0;
  for (uint64_t round = 0; round < kRounds; ++round) {
    for (size_t order = 0; order < kOrders; ++order) {
      accounts[order] = (uint32_t)(mix(mix(order) + round) % kAccounts);
    }
    checksum += price(rates, accounts);
  }
  printf("%llu\n", (unsigned long long)checksum);
  free(accounts);
  free(rates);
  return 0;
}
