// Stamps the events of two feeds with sequence numbers, with one thread for each feed.

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <cstdio>

namespace {

constexpr int kEvents = 20'000'000;
constexpr int kPayloadBytes = 14;

struct Sequences {
  std::atomic<std::uint64_t> trades{1};
#ifdef FIXED
  char padding[120];
#endif
  std::atomic<std::uint64_t> quotes{1};
};

alignas(64) Sequences sequences;

struct Feed {
  std::atomic<std::uint64_t>* sequence;
  std::uint64_t digest;
};

void* stamp_events(void* argument) {
  Feed& feed = *static_cast<Feed*>(argument);
  std::atomic<std::uint64_t>& sequence = *feed.sequence;
  std::uint64_t digest = feed.digest;
  for (int event = 0; event < kEvents; ++event) {
    const std::uint64_t number = sequence.fetch_add(1);
    for (int byte = 0; byte < kPayloadBytes; ++byte) {
      digest = (digest ^ (number >> byte & 255)) * 1099511628211U;
    }
  }
  feed.digest = digest;
  return nullptr;
}

}  // namespace

int main() {
  Feed trades{&sequences.trades, 17};
  Feed quotes{&sequences.quotes, 4242};
  pthread_t helper;
  if (pthread_create(&helper, nullptr, stamp_events, &quotes) != 0) {
    return 1;
  }
  stamp_events(&trades);
  pthread_join(helper, nullptr);
  std::printf("%llu\n", static_cast<unsigned long long>(trades.digest ^ quotes.digest));
}
