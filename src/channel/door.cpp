#include "door.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>

#include "memprof/base/standard_streams.h"
#include "memprof/channel/layout.h"
#include "quiet_thread.h"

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

Door::Door(const std::string& name, std::string secret, int shared_fd)
    : secret_(std::move(secret)),
      shared_fd_(shared_fd),
      socket_(above_standard_streams(
          Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get())) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(name, &address.sun_path[1]);
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  if (socket_ && ::bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), length) == 0) {
    thread_ = start_quiet_thread([this] { serve(); });
  }
}

Door::~Door() {
  if (thread_.joinable()) {
    stopping_ = true;
    ::shutdown(socket_.get(), SHUT_RDWR);
    thread_.join();
  }
}

void Door::serve() {
  while (!stopping_) {
    std::array<char, kSecretLength + 1> guess{};
    sockaddr_un sender{};
    socklen_t length = sizeof sender;
    const ssize_t size = ::recvfrom(socket_.get(), guess.data(), guess.size(), 0,
                                    reinterpret_cast<sockaddr*>(&sender), &length);
    if (size < 0 && errno != EINTR) {
      return;
    }
    if (size > 0 && is_secret(std::span(guess).first(static_cast<std::size_t>(size)), secret_)) {
      send_descriptor(sender, length);
    }
  }
}

void Door::send_descriptor(sockaddr_un& to, socklen_t length) const {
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
