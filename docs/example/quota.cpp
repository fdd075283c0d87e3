// One thread takes units from a quota while another checks requests against its capacity.
// They share no variable, and yet they slow each other down. -DFIXED is the cure.

#include <atomic>
#include <cstdio>
#include <memory>
#include <thread>

struct Quota {
  std::atomic<long> in_use{0};
#ifdef FIXED
  alignas(64)
#endif
      std::atomic<long> capacity{1000};
};

[[gnu::noinline]] void take(Quota& quota) { quota.in_use.fetch_add(1); }

[[gnu::noinline]] bool fits(const Quota& quota, long request) {
  return request <= quota.capacity.load(std::memory_order_relaxed);
}

int main() {
  const auto quota = std::make_unique<Quota>();
  std::thread taker([shared = quota.get()] {
    for (long turn = 0; turn < 40'000'000; ++turn) {
      take(*shared);
    }
  });
  long granted = 0;
  for (long request = 0; request < 200'000'000; ++request) {
    granted += fits(*quota, request % 2000) ? 1 : 0;
  }
  taker.join();
  std::printf("%ld taken, %ld granted\n", quota->in_use.load(), granted);
}
