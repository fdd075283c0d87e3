#pragma once

#include <atomic>
#include <functional>
#include <latch>
#include <thread>

#include "masked_thread.h"
#include "memprof/channel/ring_writer.h"

namespace memprof::channel {

// A thread that sleeps on a futex word in the shared memory, and acts on each signal_counter().
// Agents keep no descriptor, so this is their only way to wake the recorder.
class CounterWatcher {
 public:
  // Both functions run on the thread. `on_start` has returned before the constructor does.
  CounterWatcher(
      std::uint32_t& counter, std::function<void()> on_signal,
      const std::function<void()>& on_start = [] {})
      : counter_(counter), on_signal_(std::move(on_signal)) {
    thread_ = start_masked_thread([&] {
      on_start();
      watch();
    });
    started_.wait();
  }

  ~CounterWatcher() {
    stopping_ = true;
    signal_counter(counter_);
    thread_.join();
  }

 private:
  void watch() {
    // Others can write to the word, so no wake-up is relied on to end this thread.
    constexpr timespec kLongestSleep{.tv_sec = 1};
    std::uint32_t seen = std::atomic_ref(counter_).load();
    started_.count_down();
    while (!stopping_) {
      system_call(SYS_futex, &counter_, FUTEX_WAIT, seen, &kLongestSleep);
      if (const std::uint32_t now = std::atomic_ref(counter_).load(); now != seen) {
        seen = now;
        on_signal_();
      }
    }
  }

  std::uint32_t& counter_;
  std::function<void()> on_signal_;
  std::atomic<bool> stopping_ = false;
  std::latch started_{1};
  std::thread thread_;
};

}  // namespace memprof::channel
