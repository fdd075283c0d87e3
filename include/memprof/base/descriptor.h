#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "memprof/base/bytes.h"

namespace memprof {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void reset();

 private:
  int fd_ = -1;
};

// These retry short transfers and throw Error; `name` is the file's name in the message.
void write_all(int fd, Bytes bytes, const std::string& name);
void write_all_at(int fd, Bytes bytes, std::uint64_t offset, const std::string& name);
// Returns less than `into.size()` only at the end of the file.
std::size_t read_at(int fd, std::span<std::byte> into, std::uint64_t offset,
                    const std::string& name);

}  // namespace memprof
