#include "memprof/host/signal_watch.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>

#include "memprof/base/error.h"

namespace memprof::host {
namespace {

bool is_ignored(int signal_number) {
  struct sigaction action{};
  ::sigaction(signal_number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

StopSignal own_stop_signal(int number) {
  return {.number = number, .ignored_by_children = is_ignored(number)};
}

SignalWatch::SignalWatch() {
  sigset_t watched;
  ::sigemptyset(&watched);
  for (const int signal_number : {SIGINT, SIGQUIT, SIGTERM, SIGCHLD, SIGPIPE, SIGXFSZ}) {
    ::sigaddset(&watched, signal_number);
  }
  if (!is_ignored(SIGHUP)) {  // under nohup, a hang-up must stop nothing
    ::sigaddset(&watched, SIGHUP);
  }
  fd_ = Descriptor(::signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) {
    throw file_error("watch for signals", errno);
  }
  ::pthread_sigmask(SIG_BLOCK, &watched, &original_mask_);

  // With SIGCHLD ignored, the kernel would discard a child's exit status.
  struct sigaction keep_status{};
  keep_status.sa_handler = SIG_DFL;
  ::sigaction(SIGCHLD, &keep_status, &original_child_action_);
}

SignalWatch::~SignalWatch() {
  take();  // a signal left pending would be delivered as soon as it is unblocked
  restore();
}

std::optional<StopSignal> SignalWatch::take() {
  std::optional<StopSignal> stop;
  signalfd_siginfo info{};
  while (::read(fd_.get(), &info, sizeof info) > 0) {
    const auto number = static_cast<int>(info.ssi_signo);
    const bool has_key = number == SIGINT || number == SIGQUIT;
    if (has_key || number == SIGTERM || number == SIGHUP) {
      stop = StopSignal{.number = number,
                        .from_terminal = has_key && info.ssi_code == SI_KERNEL,
                        .ignored_by_children = is_ignored(number)};
      last_stop_ = stop;
      if (number == SIGINT && !stop->ignored_by_children) {
        ++interrupts_;
      }
    }
  }
  return stop;
}

std::optional<StopSignal> SignalWatch::last_stop() {
  take();
  return last_stop_;
}

void SignalWatch::restore() const {
  ::sigaction(SIGCHLD, &original_child_action_, nullptr);
  ::pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
}

}  // namespace memprof::host
