#pragma once

#include <cstdint>

#include "memprof/abi/sample.h"
#include "memprof/unwind/frame_rule.h"
#include "stream/live_tasks.h"
#include "timer/code_files.h"

namespace memprof::capture {

// Turns a sample's copy of its stack into a call chain, so that the file is small and holds none of
// the program's data. For one thread at a time.
class StackUnwinder {
 public:
  // Both must outlive this object, and `tasks` must have reached the time of each sample.
  StackUnwinder(LiveTasks& tasks, CodeFiles& files) : tasks_(tasks), files_(files) {}

  // `attr` is the sample's. The new chain is valid until the next call.
  void unwind(const abi::EventAttr& attr, abi::Sample& sample);

 private:
  unwind::FrameRule rule_at(std::uint32_t pid, std::uint64_t address);

  LiveTasks& tasks_;
  CodeFiles& files_;
  ByteBuffer chain_;
};

}  // namespace memprof::capture
