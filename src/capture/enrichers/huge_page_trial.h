#pragma once

#include <cstdint>

#include "memprof/abi/sample.h"
#include "memprof/host/host_paths.h"
#include "memprof/perfdata/page_trial.h"
#include "memprof/perfdata/stall_notes.h"

namespace memprof::capture {

// Measures what huge pages would give on this machine, if the recording shows a use for them. That
// cannot be looked up: in a guest it depends on the host's pages, and a report may be made
// anywhere.
class HugePageTrial {
 public:
  explicit HugePageTrial(host::HostPaths paths) : paths_(std::move(paths)) {}

  void add_tick(const abi::Sample& tick);
  void add_access(const abi::Sample& sample);
  void add_stall(const perfdata::StallEvidence& stall);
  // Its accesses are not decoded while recording, so they may have any number of misses.
  void add_trace() { has_trace_ = true; }

  // After the last sample. `system_ns` is the command's time in the kernel, which the timer does
  // not sample. It takes some 25 ms and 18 MiB at most, and leaves out what the machine refuses.
  perfdata::PageTrial run(std::uint64_t system_ns) const;

 private:
  host::HostPaths paths_;
  std::uint64_t cpu_ns_ = 0;
  std::uint64_t fault_ns_ = 0;
  std::uint64_t accesses_ = 0;
  std::uint64_t tlb_misses_ = 0;
  bool has_trace_ = false;
};

}  // namespace memprof::capture
