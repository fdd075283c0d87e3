#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <string>
#include <thread>

#include "memprof/base/descriptor.h"
#include "memprof/channel/channel.h"

namespace memprof::channel {

// An abstract socket that answers the secret with a descriptor, and anything else with silence. It
// serves a process that has changed its user, and so may not look into the recorder's procfs. The
// secret alone is not enough: the kernel says who is asking, and another user's process must be one
// that an agent has announced, or its child. It takes datagrams, so a stranger can hold nothing
// open, and it never waits to send.
class SocketListener {
 public:
  // Where sockets are refused, it does nothing, and procfs is the only way in.
  SocketListener(const std::string& name, std::string secret, int shared_fd, Channel channel);
  SocketListener(const SocketListener&) = delete;
  SocketListener& operator=(const SocketListener&) = delete;
  ~SocketListener();

 private:
  void serve();
  bool is_authorized(const ucred& caller) const;
  void send_descriptor(sockaddr_un& to, socklen_t length) const;

  std::string secret_;
  int shared_fd_;
  Channel channel_;
  Descriptor socket_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace memprof::channel
