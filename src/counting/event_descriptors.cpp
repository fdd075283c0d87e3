#include "event_descriptors.h"

#include <array>
#include <cerrno>
#include <cstdint>

#include <fmt/core.h>

#include "memprof/base/error.h"

namespace memprof::counting {
namespace {

void check_counter_call(int result, const char* action) {
  if (result < 0) {
    throw Error(fmt::format("cannot {} a counter: {}", action, errno_text(-result)),
                "see whether a security policy restricts perf events");
  }
}

}  // namespace

int EventDescriptors::open(abi::EventAttr attr, Place place, const EventDescriptors* leader) {
  if (leader != nullptr && !leader->fds_.contains(place)) {
    return ESRCH;  // only a task that has ended leaves a gap in an open event
  }
  attr.read_format = abi::kReadTimeEnabled | abi::kReadTimeRunning;
  const int fd =
      kernel_.open(attr, place.task, place.cpu, leader != nullptr ? leader->fds_.at(place) : -1);
  if (fd < 0) {
    return -fd;
  }
  fds_.emplace(place, fd);
  return 0;
}

void EventDescriptors::close() {
  for (const auto& [place, fd] : fds_) {
    kernel_.close(fd);
  }
  fds_.clear();
}

void EventDescriptors::control(host::PerfSyscalls::Control control) const {
  for (const auto& [place, fd] : fds_) {
    check_counter_call(kernel_.control(fd, control), "start or stop");
  }
}

std::vector<Reading> EventDescriptors::read() const {
  std::vector<Reading> readings;
  for (const auto& [place, fd] : fds_) {
    std::array<std::uint64_t, 3> words{};
    const int count = kernel_.read(fd, words);
    check_counter_call(count, "read");
    // A pinned event that lost its counter reads as empty, and the others alone are no total.
    if (count == 0) {
      return {};
    }
    readings.push_back({.value = words[0], .enabled_ns = words[1], .running_ns = words[2]});
  }
  return readings;
}

}  // namespace memprof::counting
