// Nodes that the standard library makes around the user's type.

#include <map>

#include "truth.h"

constexpr long kOrders = 4000;

struct Order {
  char note[64];
  long price;
};

volatile long total;

HOT_FUNCTION long look_up(const std::map<long, Order>& orders, uint64_t& random) {
  long sum = 0;
  for (int i = 0; i < 10000; ++i) {
    random = next_random(random);
    sum += orders.lower_bound(static_cast<long>((random >> 33) % kOrders))->second.price;
  }
  return sum;
}

int main(int argc, char** argv) {
  const char* object = nullptr;
  std::map<long, Order> orders;
  for (long key = 0; key < kOrders; ++key) {
    ALLOCATED(object, "std::pair<*long*, Order>", orders[key].price = key);
  }
  for (const auto& entry : orders) {
    // The two links are the last words before the key, as libstdc++ lays a node out.
    const auto* const links = reinterpret_cast<void* const*>(&entry) - 2;
    TOUCHES("look_up", links[0], object, "*::_M_left");
    TOUCHES("look_up", links[1], object, "*::_M_right");
    TOUCHES("look_up", entry.first, object, "std::pair<*long*, Order>::first");
    TOUCHES("look_up", entry.second.price, object, "Order::price");
  }
  uint64_t random = 1;
  REPEAT_FOR(seconds_argument(argc, argv)) { total = look_up(orders, random); }
  return 0;
}
