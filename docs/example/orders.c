// Two loops that read equally many values. One walks an array in order, and the other jumps about
// in a table that is larger than the caches.

#include <stdint.h>
#include <stdio.h>

#define ORDERS (1 << 20)
#define PRODUCTS (1 << 25)
#define ROUNDS 20

uint64_t quantities[ORDERS];
uint64_t prices[PRODUCTS];

__attribute__((noinline)) uint64_t add_up_quantities(uint64_t total) {
  for (int order = 0; order < ORDERS; ++order) {
    total = 3 * total + quantities[order];
  }
  return total;
}

__attribute__((noinline)) uint64_t look_up_prices(uint64_t total) {
  for (int order = 0; order < ORDERS; ++order) {
    const uint64_t product = ((total + order) * 0x9e3779b97f4a7c15 >> 32) % PRODUCTS;
    total += prices[product];
  }
  return total;
}

int main(void) {
  for (int order = 0; order < ORDERS; ++order) {
    quantities[order] = order % 7;
  }
  for (int product = 0; product < PRODUCTS; product += 512) {
    prices[product] = product % 1000;
  }
  uint64_t total = 0;
  for (int round = 0; round < ROUNDS; ++round) {
    total = look_up_prices(add_up_quantities(total));
  }
  printf("total: %llu\n", (unsigned long long)total);
  return 0;
}
