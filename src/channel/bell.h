#pragma once

#include <linux/futex.h>

#include <atomic>
#include <latch>
#include <thread>

#include "memprof/channel/layout.h"

namespace memprof::channel {

// A thread that makes an eventfd readable whenever the doorbell rings, since agents keep no
// descriptor and a futex cannot be polled. It also holds Header::recorder as a robust futex, so the
// kernel itself tells the agents when this process is killed.
class Bell {
 public:
  Bell(Header& header, int event_fd);
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;
  ~Bell();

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
