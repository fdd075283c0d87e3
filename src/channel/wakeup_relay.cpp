#include "wakeup_relay.h"

#include <sys/eventfd.h>

#include <ctime>

#include "masked_thread.h"
#include "memprof/freestanding/system_call.h"

namespace memprof::channel {

WakeupRelay::WakeupRelay(Header& header, int event_fd) : header_(header), event_fd_(event_fd) {
  thread_ = start_masked_thread([this] {
    hold_recorder_word();
    listen();
  });
  started_.wait();
}

WakeupRelay::~WakeupRelay() {
  stopping_ = true;
  std::atomic_ref(header_.wakeups).fetch_add(1);
  freestanding::system_call(SYS_futex, &header_.wakeups, FUTEX_WAKE, INT32_MAX);
  thread_.join();
  std::atomic_ref(header_.recorder).store(0);
}

// Where the call is refused, a writer learns of the recorder's death only by waiting in vain.
void WakeupRelay::hold_recorder_word() {
  entry_.next = &held_.list;
  held_.list.next = &entry_;
  held_.futex_offset =
      freestanding::system_call_word(&header_.recorder) - freestanding::system_call_word(&entry_);
  freestanding::system_call(SYS_set_robust_list, &held_, sizeof held_);
  std::atomic_ref(header_.recorder)
      .store(static_cast<std::uint32_t>(freestanding::system_call(SYS_gettid)));
}

void WakeupRelay::listen() {
  // Others can write to the word, so no wake-up is relied on to end this thread.
  constexpr timespec kLongestSleep{.tv_sec = 1};
  const std::atomic_ref wakeups(header_.wakeups);
  std::uint32_t seen = wakeups.load();
  started_.count_down();
  while (!stopping_) {
    freestanding::system_call(SYS_futex, &header_.wakeups, FUTEX_WAIT, seen, &kLongestSleep);
    if (const std::uint32_t now = wakeups.load(); now != seen) {
      seen = now;
      ::eventfd_write(event_fd_, 1);
    }
  }
}

}  // namespace memprof::channel
