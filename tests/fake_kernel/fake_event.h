#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>

#include "fake_kernel/fake_ring.h"
#include "memprof/abi/event_attr.h"
#include "memprof/pmu/pmu.h"

namespace memprof::test {

struct OpenCall {
  abi::EventAttr attr;
  pid_t pid = -1;
  int cpu = -1;
  int group_fd = -1;
  int result = 0;  // a descriptor, or a negative errno
};

struct FakeEvent {
  OpenCall call;
  const pmu::Pmu* pmu = nullptr;
  std::uint64_t id = 0;
  bool enabled = false;
  bool mapped = false;  // `ring` is its own, and not another event's
  std::shared_ptr<FakeRing> ring;
  std::uint64_t lost = 0;
  // SPE stops when its buffer is full, and yet counts as enabled: only a disable clears this.
  bool trace_stopped = false;
};

using FakeEvents = std::map<int, FakeEvent>;  // by descriptor

}  // namespace memprof::test
