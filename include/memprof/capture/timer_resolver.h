#pragma once

#include <memory>
#include <optional>

#include "memprof/abi/record.h"
#include "memprof/abi/sample.h"
#include "memprof/decode/timer_gaps.h"
#include "memprof/host/host_paths.h"

namespace memprof::capture {

// Turns timer samples into memory samples, by decoding the instruction that ran just before the
// interrupt. Records must arrive in time order, those that describe running tasks first. For one
// thread at a time. A binary that cannot be read is a gap in its samples, never an error.
class TimerResolver {
 public:
  explicit TimerResolver(host::HostPaths paths = {});
  TimerResolver(const TimerResolver&) = delete;
  TimerResolver& operator=(const TimerResolver&) = delete;
  ~TimerResolver();

  // Follows MMAP, MMAP2, COMM, FORK and EXIT, and ignores every other record.
  void observe(abi::RecordView record);

  // `sample` has ip, pid and the registers of abi/user_registers.h; `mode` is its record's. Sets
  // addr and data_src, and moves ip back to the accessing instruction if one was found. Gives the
  // reason if there is no address; addr is then zero. A tick that stands for a page fault keeps
  // its ip, and has kTlbMiss and kTlbFault.
  std::optional<decode::TimerGap> resolve(abi::Sample& sample, abi::CpuMode mode);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memprof::capture
