// Two threads serve requests, and add the size of each reply to the server's total.

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <thread>

struct Server {
  std::atomic<std::uint64_t> bytes_served{0};
};

constexpr std::uint64_t kRequests = 45'000'000;

static std::uint64_t answer(std::uint64_t request) {
  for (int round = 0; round < 7; ++round) {
    request = (request ^ request >> 29) * 0xbf58476d1ce4e5b9;
  }
  return request;
}

static void serve(Server& server, std::uint64_t session) {
#ifdef FIXED
  std::uint64_t bytes_served = 0;
#else
  auto& bytes_served = server.bytes_served;
#endif
  for (std::uint64_t request = 0; request < kRequests; ++request) {
    session = answer(session + request);
    bytes_served += session >> 54;
  }
#ifdef FIXED
  server.bytes_served += bytes_served;
#endif
}

int main() {
  const auto server = std::make_unique<Server>();
  std::thread other(serve, std::ref(*server), 1);
  serve(*server, 2);
  other.join();
  std::printf("%lu\n", server->bytes_served.load());
}
