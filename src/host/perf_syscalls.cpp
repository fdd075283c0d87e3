#include "memprof/host/perf_syscalls.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace memprof::host {
namespace {

int or_errno(long result) { return result < 0 ? -errno : static_cast<int>(result); }

class RunningKernel final : public PerfSyscalls {
 public:
  int open(const abi::EventAttr& attr, pid_t pid, int cpu, int group_fd) override {
    abi::EventAttr copy = attr;  // on E2BIG the kernel writes its own size back
    return or_errno(
        ::syscall(SYS_perf_event_open, &copy, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC));
  }

  void close(int fd) override { ::close(fd); }

  int control(int fd, Control control) override {
    return or_errno(::ioctl(
        fd, control == Control::kEnable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0));
  }

  int set_output(int fd, int ring_fd) override {
    return or_errno(::ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd));
  }

  int event_id(int fd, std::uint64_t& id) override {
    return or_errno(::ioctl(fd, PERF_EVENT_IOC_ID, &id));
  }

  int read(int fd, std::span<std::uint64_t> words) override {
    const int bytes = or_errno(::read(fd, words.data(), words.size_bytes()));
    return bytes < 0 ? bytes : bytes / static_cast<int>(sizeof(std::uint64_t));
  }

  Mapping map(int fd, std::size_t size, std::uint64_t offset) override {
    void* start =
        ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, static_cast<off_t>(offset));
    if (start == MAP_FAILED) {
      return {.error = -errno};
    }
    return {.bytes = {static_cast<std::byte*>(start), size}};
  }

  void unmap(std::span<std::byte> bytes) override { ::munmap(bytes.data(), bytes.size()); }

  int poll(std::span<pollfd> fds, int timeout_ms) override {
    return or_errno(::poll(fds.data(), fds.size(), timeout_ms));
  }
};

}  // namespace

std::unique_ptr<PerfSyscalls> running_kernel() { return std::make_unique<RunningKernel>(); }

}  // namespace memprof::host
