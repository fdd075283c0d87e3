#include "memprof/base/descriptor.h"

#include <unistd.h>

#include <cerrno>

#include "memprof/base/error.h"

namespace memprof {
namespace {

// Calls `step(bytes done so far)` until `size` bytes have moved or it reports the end of the file.
template <typename Step>
std::size_t transfer(std::size_t size, const char* verb, const std::string& name, Step step) {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t moved = step(done);
    if (moved == 0) {
      break;
    }
    if (moved > 0) {
      done += static_cast<std::size_t>(moved);
    } else if (const int error_number = errno; error_number != EINTR) {
      throw file_error(verb + name, error_number);
    }
  }
  return done;
}

}  // namespace

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  if (this != &other) {
    reset();
    fd_ = std::exchange(other.fd_, -1);
  }
  return *this;
}

void Descriptor::reset() {
  if (fd_ >= 0) {
    ::close(std::exchange(fd_, -1));
  }
}

void write_all(int fd, Bytes bytes, const std::string& name) {
  transfer(bytes.size(), "write ", name,
           [&](std::size_t done) { return ::write(fd, bytes.data() + done, bytes.size() - done); });
}

void write_all_at(int fd, Bytes bytes, std::uint64_t offset, const std::string& name) {
  transfer(bytes.size(), "write ", name, [&](std::size_t done) {
    return ::pwrite(fd, bytes.data() + done, bytes.size() - done,
                    static_cast<off_t>(offset + done));
  });
}

std::size_t read_at(int fd, std::span<std::byte> into, std::uint64_t offset,
                    const std::string& name) {
  return transfer(into.size(), "read ", name, [&](std::size_t done) {
    return ::pread(fd, into.data() + done, into.size() - done, static_cast<off_t>(offset + done));
  });
}

}  // namespace memprof
