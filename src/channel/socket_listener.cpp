#include "socket_listener.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>

#include "masked_thread.h"
#include "memprof/base/standard_streams.h"
#include "memprof/channel/layout.h"
#include "memprof/host/processes.h"

namespace memprof::channel {
namespace {

// It takes the same time wherever the first difference is.
bool is_secret(std::span<const char> guess, const std::string& secret) {
  if (guess.size() != secret.size()) {
    return false;
  }
  int difference = 0;
  for (std::size_t index = 0; index < guess.size(); ++index) {
    difference |= guess[index] ^ secret[index];
  }
  return difference == 0;
}

}  // namespace

SocketListener::SocketListener(const std::string& name, std::string secret, int shared_fd,
                               Channel channel)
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

SocketListener::~SocketListener() {
  if (thread_.joinable()) {
    stopping_ = true;
    ::shutdown(socket_.get(), SHUT_RDWR);
    thread_.join();
  }
}

void SocketListener::serve() {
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

bool SocketListener::is_authorized(const ucred& caller) const {
  return caller.uid == ::geteuid() || channel_.expects(static_cast<std::uint32_t>(caller.pid)) ||
         channel_.expects(static_cast<std::uint32_t>(
             host::read_task_status({}, caller.pid).value_or(host::TaskStatus{}).parent_pid));
}

void SocketListener::send_descriptor(sockaddr_un& to, socklen_t length) const {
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

}  // namespace memprof::channel
