// Two threads count in neighbouring data: `slots vector|pair|pointer`. They go on until each has
// often seen the other run beside it, and the status is 77 if that takes too long.

#include <atomic>
#include <chrono>
#include <memory>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

using Count = std::atomic<long>;

struct alignas(256) Beat {
  Count count;
};

Beat beats[2];
Beat meetings;
alignas(256) std::pair<Count, Count> both;

template <typename Step>
int run_together(Step step) {
  constexpr long kEnough = 20'000;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  const auto work = [&](int worker) {
    while (meetings.count < kEnough && std::chrono::steady_clock::now() < deadline) {
      const long beat = beats[1 - worker].count;
      for (int i = 0; i < 2000; ++i) {
        step(worker);
      }
      ++beats[worker].count;
      meetings.count += beats[1 - worker].count != beat ? 1 : 0;
    }
  };
  std::thread other(work, 1);
  work(0);
  other.join();
  return meetings.count < kEnough ? 77 : 0;
}

int main(int count, char** arguments) {
  const std::string_view what = count > 1 ? arguments[1] : "";
  if (what == "pair") {
    return run_together([](int worker) { ++(worker == 0 ? both.first : both.second); });
  }
  if (what == "pointer") {
    const auto limit = std::make_shared<long>(3);
    return run_together([&](int /*worker*/) { return std::shared_ptr(limit); });
  }
  std::vector<Count> slots(2);
  return run_together([slot = slots.data()](int worker) { ++slot[worker]; });
}
