#pragma once

#include <poll.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "memprof/abi/event_attr.h"

namespace memprof::host {

// The one way to the kernel's perf interface, so that tests can stand in for any machine.
// Each call does what the system call does, but reports failure as a negative errno.
class PerfSyscalls {
 public:
  enum class Control : std::uint8_t { kEnable, kDisable };

  struct Mapping {
    std::span<std::byte> bytes;
    int error = 0;  // a negative errno, with no bytes
  };

  virtual ~PerfSyscalls() = default;

  // Gives a descriptor that closes on exec. Each of `pid`, `cpu` and `group_fd` may be -1.
  virtual int open(const abi::EventAttr& attr, pid_t pid, int cpu, int group_fd) = 0;
  virtual void close(int fd) = 0;
  virtual int control(int fd, Control control) = 0;
  // Sends the records of `fd` to the ring of `ring_fd`.
  virtual int set_output(int fd, int ring_fd) = 0;
  virtual int event_id(int fd, std::uint64_t& id) = 0;
  // Gives the number of words read, which read_format lays out.
  virtual int read(int fd, std::span<std::uint64_t> words) = 0;
  // Shared and writable, so that the kernel never overwrites what has not been read.
  virtual Mapping map(int fd, std::size_t size, std::uint64_t offset) = 0;
  virtual void unmap(std::span<std::byte> bytes) = 0;
  // `fds` may hold ordinary descriptors too.
  virtual int poll(std::span<pollfd> fds, int timeout_ms) = 0;
};

std::unique_ptr<PerfSyscalls> running_kernel();

// Opens an event, and closes it again when it goes. `kernel` must outlive it.
class EventFd {
 public:
  EventFd(PerfSyscalls& kernel, const abi::EventAttr& attr, pid_t pid, int cpu, int group_fd = -1)
      : kernel_(kernel), result_(kernel.open(attr, pid, cpu, group_fd)) {}
  EventFd(EventFd&& other) noexcept
      : kernel_(other.kernel_), result_(std::exchange(other.result_, -1)) {}
  ~EventFd() {
    if (result_ >= 0) {
      kernel_.close(result_);
    }
  }

  int get() const { return result_; }
  // Positive if the kernel refused, and otherwise zero.
  int error_number() const { return result_ < 0 ? -result_ : 0; }

 private:
  PerfSyscalls& kernel_;
  int result_;
};

}  // namespace memprof::host
