#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace memprof::channel {

// A thread that takes no signal, so that each still reaches the thread that waits for it.
template <typename Work>
std::thread start_quiet_thread(Work work) {
  struct BlockSignals {
    sigset_t before{};
    BlockSignals() {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~BlockSignals() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const blocked;
  return std::thread(std::move(work));
}

}  // namespace memprof::channel
