#pragma once

#include <cstdint>
#include <optional>

#include "memprof/abi/data_source.h"
#include "memprof/abi/record.h"
#include "memprof/abi/sample.h"
#include "memprof/decode/timer_gaps.h"
#include "stream/live_tasks.h"
#include "timer/code_files.h"

namespace memprof::capture {

struct ResolvedTick {
  std::optional<decode::TimerGap> gap;  // why it has no address
  // Not zero if it has none, but this one is known to lie in the same object and field.
  std::uint64_t same_object = 0;
};

// Turns timer samples into memory samples, by decoding the instruction that ran just before the
// interrupt. For one thread at a time. A binary that cannot be read is a gap in its samples, never
// an error.
class TimerResolver {
 public:
  // A tick whose access is not of the `shown` types is left as if nothing were known of it.
  // `tasks` must outlive this object, and have reached the time of each tick.
  explicit TimerResolver(LiveTasks& tasks, MappedFiles files = {},
                         abi::AccessTypes shown = abi::AccessTypes::kBoth);

  // `sample` has ip, pid and the registers of abi/user_registers.h; `mode` is its record's. Sets
  // addr and data_src, and moves ip and the call chain back to the accessing instruction if one was
  // found. The chain is then valid until the next call. A tick that stands for a page fault keeps
  // its ip, and has kTlbMiss and kTlbFault.
  ResolvedTick resolve(abi::Sample& sample, abi::CpuMode mode);

  CodeFiles& files() { return files_; }

 private:
  decode::RebuiltAccess rebuild(const abi::Sample& sample, abi::CpuMode mode);
  decode::RebuiltAccess rebuild_at(std::uint64_t ip, const abi::Sample& sample);

  LiveTasks& tasks_;
  CodeFiles files_;
  abi::AccessTypes shown_;
  ByteBuffer call_chain_;
};

}  // namespace memprof::capture
