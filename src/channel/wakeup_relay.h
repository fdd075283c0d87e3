#pragma once

#include <linux/futex.h>

#include <atomic>
#include <latch>
#include <thread>

#include "memprof/channel/layout.h"

namespace memprof::channel {

// A thread that makes an eventfd readable whenever a writer bumps Header::wakeups, since agents
// keep no descriptor and a futex cannot be polled. It also holds Header::recorder as a robust
// futex, so the kernel itself tells the agents when this process is killed.
class WakeupRelay {
 public:
  WakeupRelay(Header& header, int event_fd);
  WakeupRelay(const WakeupRelay&) = delete;
  WakeupRelay& operator=(const WakeupRelay&) = delete;
  ~WakeupRelay();

 private:
  void hold_recorder_word();
  void listen();

  Header& header_;
  int event_fd_;
  // The kernel follows these, so they are not in the shared memory, as a pthread mutex's would be.
  robust_list_head held_{};
  robust_list entry_{};
  std::atomic<bool> stopping_ = false;
  std::latch started_{1};
  std::thread thread_;
};

}  // namespace memprof::channel
