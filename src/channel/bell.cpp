#include "bell.h"

#include <sys/eventfd.h>

#include <ctime>

#include "memprof/channel/system_call.h"
#include "quiet_thread.h"

namespace memprof::channel {

Bell::Bell(Header& header, int event_fd) : header_(header), event_fd_(event_fd) {
  thread_ = start_quiet_thread([this] {
    hold_recorder_word();
    listen();
  });
  started_.wait();
}

Bell::~Bell() {
  stopping_ = true;
  std::atomic_ref(header_.doorbell).fetch_add(1);
  system_call(SYS_futex, &header_.doorbell, FUTEX_WAKE, INT32_MAX);
  thread_.join();
  std::atomic_ref(header_.recorder).store(0);
}

// Where the call is refused, a writer learns of the recorder's death only by waiting in vain.
void Bell::hold_recorder_word() {
  entry_.next = &held_.list;
  held_.list.next = &entry_;
  held_.futex_offset = system_call_word(&header_.recorder) - system_call_word(&entry_);
  system_call(SYS_set_robust_list, &held_, sizeof held_);
  std::atomic_ref(header_.recorder).store(static_cast<std::uint32_t>(system_call(SYS_gettid)));
}

void Bell::listen() {
  // Others can write to the doorbell, so no wake-up is relied on to end this thread.
  constexpr timespec kLongestSleep{.tv_sec = 1};
  const std::atomic_ref doorbell(header_.doorbell);
  std::uint32_t heard = doorbell.load();
  started_.count_down();
  while (!stopping_) {
    system_call(SYS_futex, &header_.doorbell, FUTEX_WAIT, heard, &kLongestSleep);
    if (const std::uint32_t now = doorbell.load(); now != heard) {
      heard = now;
      ::eventfd_write(event_fd_, 1);
    }
  }
}

}  // namespace memprof::channel
