#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "memprof/channel/channel.h"
#include "memprof/freestanding/eligibility.h"
#include "memprof/freestanding/system_call.h"
#include "memprof/freestanding/text.h"

// How an agent finds the channel, given only the value of kAddressVariable (layout.h).
//
// It first opens the recorder's memfd through /proc/PID/fd. A process that has changed its user or
// root may not, and sends the secret to the recorder's socket, which answers with the descriptor.
// Either way the file is not trusted until it is found to be sealed, to hold the cookie and to have
// a sound geometry. It is then mapped and closed: the program must not see one more descriptor.
namespace memprof::channel {
namespace attaching {

using freestanding::append_text;

struct Address {
  std::string_view pid, fd, name, secret, cookie;
};

inline bool parse(std::string_view text, Address& address) {
  for (std::string_view* field :
       {&address.pid, &address.fd, &address.name, &address.secret, &address.cookie}) {
    *field = freestanding::take_field(text, ':');
  }
  constexpr std::size_t kLongestNumber = 10;
  return address.pid.size() <= kLongestNumber && address.fd.size() <= kLongestNumber &&
         address.name.size() == kNameLength && address.secret.size() == kSecretLength;
}

using LinkPath = std::array<char, 48>;

// Whether this process may follow the recorder's descriptor, and it is the channel's.
inline bool find_in_procfs(const Address& address, LinkPath& path) {
  *append_text(path.data(), "/proc/", address.pid, "/fd/", address.fd) = '\0';
  LinkPath expected{};
  append_text(expected.data(), "/memfd:", kNamePrefix, address.name, " (deleted)");
  LinkPath target{};
  system_call(SYS_readlinkat, AT_FDCWD, path.data(), target.data(), target.size());
  return target == expected;
}

// The link is read first: the pid may be another process's by now, and opening a file of its could
// have effects.
inline long open_through_procfs(const Address& address) {
  LinkPath path;
  return find_in_procfs(address, path)
             ? system_call(SYS_openat, AT_FDCWD, path.data(), O_RDWR | O_CLOEXEC)
             : -ENOENT;
}

inline long receive_descriptor(long socket) {
  char byte = 0;
  iovec data{.iov_base = &byte, .iov_len = 1};
  struct {
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> bytes;
  } control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = &control,
                 .msg_controllen = CMSG_LEN(sizeof(int))};
  if (system_call(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC) < 0 ||
      message.msg_controllen < CMSG_LEN(sizeof(int))) {
    return -ENOENT;
  }
  int fd = -1;
  __builtin_memcpy(&fd, &control.bytes[CMSG_LEN(0)], sizeof fd);
  return fd;
}

// A recorder that is stopped delays the program's start by the time limit, and no more.
inline long open_through_socket(const Address& address) {
  const long socket = system_call(SYS_socket, AF_UNIX, int{SOCK_DGRAM} | int{SOCK_CLOEXEC}, 0);
  if (socket < 0) {
    return socket;
  }
  sockaddr_un listener{.sun_family = AF_UNIX};
  const char* end = append_text(&listener.sun_path[1], kNamePrefix, address.name);
  const timeval limit{.tv_sec = RingWriter::kPatienceSeconds};
  const bool asked =
      system_call(SYS_setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
      system_call(SYS_setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0 &&
      system_call(SYS_bind, socket, &listener, sizeof listener.sun_family) ==
          0 &&  // to any free name
      system_call(SYS_connect, socket, &listener, end - reinterpret_cast<const char*>(&listener)) ==
          0 &&
      system_call(SYS_sendto, socket, address.secret.data(), address.secret.size(), MSG_NOSIGNAL) >
          0;
  const long fd = asked ? receive_descriptor(socket) : -ENOENT;
  system_call(SYS_close, socket);
  return fd;
}

inline bool is_sound(const Geometry& geometry, std::uint64_t file_bytes) {
  const std::uint64_t total = geometry.total_bytes;
  bool sound = total == file_bytes && total >= sizeof(Header);
  for (const PoolGeometry& pool : geometry.pools) {
    sound = sound && pool.ring_bytes >= sizeof(std::uint64_t) &&
            (pool.ring_bytes & (pool.ring_bytes - 1)) == 0 &&
            (pool.controls_offset | pool.data_offset) % alignof(RingControl) == 0 &&
            pool.controls_offset <= total && pool.data_offset <= total &&
            pool.rings <= (total - pool.controls_offset) / sizeof(RingControl) &&
            pool.rings <= (total - pool.data_offset) / pool.ring_bytes;
  }
  return sound;
}

inline Channel map(long fd, const Address& address) {
  Identity identity;
  const long seals = system_call(SYS_fcntl, fd, F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 ||
      system_call(SYS_pread64, fd, &identity, sizeof identity, 0) != sizeof identity ||
      identity.magic != kMagic ||
      address.cookie != std::string_view(identity.cookie.data(), identity.cookie.size()) ||
      !is_sound(identity.geometry,
                static_cast<std::uint64_t>(system_call(SYS_lseek, fd, 0, SEEK_END)))) {
    return {};
  }
  const std::uint64_t bytes = identity.geometry.total_bytes;
  const long start = system_call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (start < 0) {
    return {};
  }
  system_call(SYS_madvise, start, bytes, MADV_DONTDUMP);
  return {reinterpret_cast<std::byte*>(start), identity};  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace attaching

using freestanding::identify_file;

// Zero if procfs does not say. A new process pays as much for this as for several page faults.
inline std::uint64_t own_pid_namespace() { return identify_file("/proc/self/ns/pid").inode; }
inline std::uint64_t own_network_namespace() { return identify_file("/proc/self/ns/net").inode; }
inline std::uint64_t own_time_namespace() { return identify_file("/proc/self/ns/time").inode; }

// The time of day at which the monotonic clock read zero. Only setting the date or a time namespace
// moves it, and it is far cheaper to ask for.
inline std::int64_t own_boot_date_ns() {
  timespec date{};
  timespec uptime{};
  system_call(SYS_clock_gettime, CLOCK_REALTIME_COARSE, &date);
  system_call(SYS_clock_gettime, CLOCK_MONOTONIC_COARSE, &uptime);
  return (date.tv_sec - uptime.tv_sec) * 1'000'000'000 + date.tv_nsec - uptime.tv_nsec;
}

// A process must share two namespaces with the recorder, or write nothing but send_unsampled(). In
// another pid namespace its records would be taken for another process's. In another time namespace
// its clock has an offset, and they would be put in the wrong order.
//
// `comes_from_agent` says that it was forked or started by a process that shares them. It can then
// be in another pid namespace only as one whose parent is outside.
inline freestanding::Obstacle check_namespaces(const Identity& recorder, bool comes_from_agent) {
  const bool sees_parent = system_call(SYS_getppid) != 0;
  const std::uint64_t pids = comes_from_agent && sees_parent ? 0 : own_pid_namespace();
  const bool knows_both = pids != 0 && recorder.pid_namespace != 0;
  if (knows_both ? pids != recorder.pid_namespace : !sees_parent) {
    return freestanding::UnsampledReason::kPidNamespace;
  }
  const bool may_differ =
      recorder.time_namespace != 0 && own_boot_date_ns() != recorder.boot_date_ns;
  const std::uint64_t time = may_differ ? own_time_namespace() : 0;
  if (time != 0 && time != recorder.time_namespace) {
    return freestanding::UnsampledReason::kTimeNamespace;
  }
  return std::nullopt;
}

// Call it once, as a program starts, with the value of kAddressVariable, which may be null. The
// result is empty if the recorder is gone or out of reach.
inline Channel attach(const char* address_text) {
  attaching::Address address;
  if (address_text == nullptr || !attaching::parse(address_text, address)) {
    return {};
  }
  long fd = attaching::open_through_procfs(address);
  fd = fd >= 0 ? fd : attaching::open_through_socket(address);
  if (fd < 0) {
    return {};
  }
  const Channel channel = attaching::map(fd, address);
  system_call(SYS_close, fd);
  return channel;
}

}  // namespace memprof::channel
