// Forwards a packet through a network, where each router picks the next hop from its own state.

#include <cstdint>
#include <cstdio>
#include <memory>
#include <random>
#include <vector>

#ifdef FIXED
#include "advised.h"
#else
struct Router {
  uint32_t forwarded;
  char hostname[68];
  uint32_t salt;
  char location[92];
  uint32_t latency;
  char firmware[76];
  uint32_t links[4];
  char contact[56];
};
#endif

constexpr uint32_t kRouters = 24000;
constexpr uint64_t kHops = 24'000'000;

using Network = std::vector<std::unique_ptr<Router>>;

static Network build() {
  std::mt19937 random(11);
  Network network;
  for (uint32_t id = 0; id < kRouters; ++id) {
    auto router = std::make_unique<Router>();
    std::snprintf(router->hostname, sizeof router->hostname, "edge-%u", id);
    router->salt = random();
    router->latency = 1 + random() % 90;
    for (uint32_t& link : router->links) {
      link = random() % kRouters;
    }
    router->links[0] = (id + 1) % kRouters;
    network.push_back(std::move(router));
  }
  return network;
}

static uint64_t sign(uint64_t header) {
  header = (header ^ header >> 32) * 0xd6e8feb86659fd93U;
  return header ^ header >> 29;
}

[[gnu::noinline]] static uint64_t forward(const Network& network) {
  uint64_t header = 1;
  uint64_t elapsed = 0;
  uint32_t at = 0;
  for (uint64_t hop = 0; hop < kHops; ++hop) {
    Router& router = *network[at];
    header = sign(header + router.salt + router.forwarded++);
    elapsed += router.latency;
    at = router.links[header % 4];
  }
  return header ^ elapsed;
}

int main() {
  const Network network = build();
  std::printf("%llu\n", static_cast<unsigned long long>(forward(network)));
}
