#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <latch>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include "memprof/base/descriptor.h"
#include "memprof/base/standard_streams.h"
#include "memprof/channel/channel.h"
#include "memprof/channel/layout.h"
#include "memprof/channel/ring_writer.h"
#include "memprof/host/processes.h"

// The threads that a SharedSegment keeps for the agents.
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
  system_call(SYS_rt_sigaction, kSetuidSignal, 0, action.data(), sizeof(std::uint64_t));
  std::thread thread(std::move(work));
  if (action.front() == reinterpret_cast<std::uint64_t>(SIG_IGN)) {
    system_call(SYS_rt_sigaction, kSetuidSignal, action.data(), 0, sizeof(std::uint64_t));
  }
  return thread;
}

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

// It takes the same time wherever the first difference is.
inline bool is_secret(std::span<const char> guess, const std::string& secret) {
  if (guess.size() != secret.size()) {
    return false;
  }
  int difference = 0;
  for (std::size_t index = 0; index < guess.size(); ++index) {
    difference |= guess[index] ^ secret[index];
  }
  return difference == 0;
}

// An abstract socket that answers the secret with a descriptor, and anything else with silence. It
// serves a process that has changed its user, and so may not look into the recorder's procfs. The
// secret alone is not enough: the kernel says who is asking, and another user's process must be one
// that an agent has announced, or its child. It takes datagrams, so a stranger can hold nothing
// open, and it never waits to send.
class SocketListener {
 public:
  // Where sockets are refused, it does nothing, and procfs is the only way in.
  SocketListener(const std::string& name, std::string secret, int shared_fd, Channel channel)
      : secret_(std::move(secret)),
        shared_fd_(shared_fd),
        channel_(channel),
        socket_(above_standard_streams(
            Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get())) {
    sockaddr_un address{.sun_family = AF_UNIX};
    std::ranges::copy(name, &address.sun_path[1]);
    const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
    const int on = 1;
    if (socket_ && ::setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0 &&
        ::bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), length) == 0) {
      thread_ = start_masked_thread([this] { serve(); });
    }
  }

  SocketListener(const SocketListener&) = delete;
  SocketListener& operator=(const SocketListener&) = delete;
  ~SocketListener() {
    if (thread_.joinable()) {
      stopping_ = true;
      ::shutdown(socket_.get(), SHUT_RDWR);
      thread_.join();
    }
  }

 private:
  void serve() {
    while (!stopping_) {
      std::array<char, kSecretLength + 1> guess{};
      sockaddr_un sender{};
      iovec data{.iov_base = guess.data(), .iov_len = guess.size()};
      // With room for nothing more, descriptors that a stranger sends are dropped.
      alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
      msghdr message{.msg_name = &sender,
                     .msg_namelen = sizeof sender,
                     .msg_iov = &data,
                     .msg_iovlen = 1,
                     .msg_control = control.data(),
                     .msg_controllen = control.size()};
      const ssize_t size = ::recvmsg(socket_.get(), &message, 0);
      if (size < 0 && errno != EINTR) {
        return;
      }
      const cmsghdr* const credentials = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
      if (credentials == nullptr || credentials->cmsg_type != SCM_CREDENTIALS) {
        continue;
      }
      ucred caller{};
      std::memcpy(&caller, CMSG_DATA(credentials), sizeof caller);
      if (is_secret(std::span(guess).first(static_cast<std::size_t>(size)), secret_) &&
          is_authorized(caller)) {
        send_descriptor(sender, message.msg_namelen);
      }
    }
  }

  bool is_authorized(const ucred& caller) const {
    return caller.uid == ::geteuid() || channel_.expects(static_cast<std::uint32_t>(caller.pid)) ||
           channel_.expects(static_cast<std::uint32_t>(
               host::read_task_status({}, caller.pid).value_or(host::TaskStatus{}).parent_pid));
  }

  void send_descriptor(sockaddr_un& to, socklen_t length) const {
    char byte = 0;
    iovec data{.iov_base = &byte, .iov_len = 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    const msghdr message{.msg_name = &to,
                         .msg_namelen = length,
                         .msg_iov = &data,
                         .msg_iovlen = 1,
                         .msg_control = control.data(),
                         .msg_controllen = control.size()};
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &shared_fd_, sizeof shared_fd_);
    ::sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  std::string secret_;
  int shared_fd_;
  Channel channel_;
  Descriptor socket_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace memprof::channel
