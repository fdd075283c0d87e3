#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <span>
#include <vector>

#include "memprof/abi/record.h"
#include "memprof/abi/trace_records.h"
#include "memprof/base/bytes.h"
#include "ring_reader.h"

namespace memprof::capture {

inline constexpr std::size_t kMaxBacklogBytes = 256 << 20;

// Hands the records of each round to another thread, so that the rings are still drained while it
// spends seconds on the first sample in a large binary. Rounds that end meanwhile become one.
// A call throws what `process` threw since the last one.
class BackgroundRounds {
 public:
  struct Trace {
    abi::AuxtraceRecord header;
    ByteBuffer bytes;
  };
  using Process = std::function<void(Bytes records, std::span<const Trace> traces)>;

  explicit BackgroundRounds(Process process, std::size_t max_backlog_bytes = kMaxBacklogBytes);

  // Both copy what they are given.
  void add(abi::RecordView record) { backlog_.records.append(record.bytes()); }
  void add_trace(const abi::AuxtraceRecord& header, RingBytes bytes);
  // Waits only if the backlog is at its limit. The rings then fill, and the kernel counts the loss.
  void end_round();
  // Returns once everything that was added has been processed.
  void catch_up();

 private:
  struct Backlog {
    ByteBuffer records;
    std::vector<Trace> traces;
    std::size_t trace_bytes = 0;
  };

  void wait();

  Process process_;
  std::size_t max_backlog_bytes_;
  Backlog backlog_;
  std::future<void> running_;  // last, because its destructor waits for the thread
};

}  // namespace memprof::capture
