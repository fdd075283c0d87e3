#pragma once

#include <sys/types.h>

#include <compare>
#include <map>
#include <vector>

#include "memprof/abi/event_attr.h"
#include "memprof/counting/count.h"
#include "memprof/host/perf_syscalls.h"

namespace memprof::counting {

// As perf_event_open takes them: -1 stands for every task, or for every CPU.
struct Place {
  pid_t task = -1;
  int cpu = -1;

  auto operator<=>(const Place&) const = default;
};

// Owns the descriptors of one event, which is open at several places.
class EventDescriptors {
 public:
  explicit EventDescriptors(host::PerfSyscalls& kernel) : kernel_(kernel) {}
  EventDescriptors(const EventDescriptors&) = delete;
  EventDescriptors& operator=(const EventDescriptors&) = delete;
  ~EventDescriptors() { close(); }

  // Joins the group of `leader`, if there is one. Gives 0, or the positive errno.
  int open(abi::EventAttr attr, Place place, const EventDescriptors* leader = nullptr);
  void close();
  bool is_open() const { return !fds_.empty(); }

  // These two throw Error.
  void control(host::PerfSyscalls::Control control) const;
  std::vector<Reading> read() const;

 private:
  host::PerfSyscalls& kernel_;
  std::map<Place, int> fds_;
};

}  // namespace memprof::counting
