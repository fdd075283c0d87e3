#pragma once

#include <csignal>
#include <optional>

#include "memprof/base/descriptor.h"

namespace memprof::host {

// SIGINT, SIGQUIT, SIGTERM or a hang-up.
struct StopSignal {
  int number = 0;
  // The terminal sent it to the whole process group, so a child of ours has it already.
  bool from_terminal = false;
  // memprof was started with it ignored, as a script's background jobs are with SIGINT and SIGQUIT.
  bool ignored_by_children = false;
};

// A signal that memprof itself decides to send.
StopSignal own_stop_signal(int number);

// While one exists, stop signals and the end of a child make a descriptor readable, and a closed
// pipe or a file size limit fails the write instead of killing this process. It works by blocking
// signals, so make it before any other thread.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  int fd() const { return fd_.get(); }
  // Empties the descriptor without waiting, and gives the last stop signal that was in it.
  std::optional<StopSignal> take();
  // The last stop signal that has come, taken or not. It empties the descriptor too.
  std::optional<StopSignal> last_stop();
  bool has_stopped() { return last_stop().has_value(); }
  // How many of the signals taken so far were a SIGINT that would have ended memprof.
  unsigned interrupts() const { return interrupts_; }
  // Puts back the signal state that memprof was started with. Safe between fork and exec.
  void restore() const;

 private:
  sigset_t original_mask_{};
  struct sigaction original_child_action_{};
  Descriptor fd_;
  std::optional<StopSignal> last_stop_;
  unsigned interrupts_ = 0;
};

}  // namespace memprof::host
