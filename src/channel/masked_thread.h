#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <thread>
#include <utility>

#include "memprof/freestanding/system_call.h"

namespace memprof::channel {

// A thread that takes no signal, so that each still reaches the thread that waits for it.
template <typename Work>
std::thread start_masked_thread(Work work) {
  struct BlockSignals {
    sigset_t before{};
    BlockSignals() {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~BlockSignals() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const blocked;
  // With its first thread, glibc takes over the signal for setuid, which memprof never calls. If
  // memprof was started with it ignored, the command must be too.
  constexpr int kSetuidSignal = 33;
  std::array<std::uint64_t, 4> action{};  // the kernel's sigaction, which starts with the handler
  freestanding::system_call(SYS_rt_sigaction, kSetuidSignal, 0, action.data(),
                            sizeof(std::uint64_t));
  std::thread thread(std::move(work));
  if (action.front() == reinterpret_cast<std::uint64_t>(SIG_IGN)) {
    freestanding::system_call(SYS_rt_sigaction, kSetuidSignal, action.data(), 0,
                              sizeof(std::uint64_t));
  }
  return thread;
}

}  // namespace memprof::channel
