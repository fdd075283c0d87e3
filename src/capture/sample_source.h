#pragma once

#include <poll.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "enrichers/mapped_files.h"
#include "memprof/abi/trace_records.h"
#include "memprof/capture/descendants.h"
#include "memprof/capture/recording_totals.h"
#include "memprof/channel/shared_segment.h"
#include "memprof/perfdata/features.h"
#include "ring_reader.h"

namespace memprof::capture {

// Takes what a source drains. The bytes are valid only during the call.
struct SourceVisitor {
  std::function<void(abi::RecordView)> on_record;
  std::function<void(const abi::AuxtraceRecord&, RingBytes)> on_trace;

  void on_records(Bytes records) const { abi::for_each_record(records, std::cref(on_record)); }
};

// What the sources know before their first record. Each fills in its own part.
struct SourceDescription {
  std::vector<perfdata::Event> events;  // the plan's, to be given their ids
  std::optional<perfdata::LevelTimes> level_times;
  std::optional<abi::TimeConversion> trace_clock;
  ByteBuffer trace_records;                   // what a reader needs to decode the trace
  channel::SharedSegment* segment = nullptr;  // where agents log allocations
  std::optional<MappedFiles> files;  // which holds those that agents have seen being loaded
};

// Something that writes records of a plan's events: the kernel, or the agents. A recording has one
// source that takes the samples. Agents that only log allocations are a second.
// Any call may throw Error. `notes` get what could not be done as it was asked for.
class SampleSource {
 public:
  virtual ~SampleSource() = default;

  virtual void describe(SourceDescription& description, std::vector<std::string>& notes) = 0;
  // Starts to report tasks and mappings, and describes those that are there already.
  virtual void start(const SourceVisitor& /*visitor*/, std::vector<std::string>& /*notes*/) {}
  virtual void set_sampling(bool sampling) = 0;

  // What to poll for a ring that is half full, and then what poll made of those entries. That gives
  // whether the round should end.
  virtual std::vector<pollfd> wake_fds() const { return {}; }
  virtual bool note_polled(std::span<const pollfd> /*polled*/) { return true; }
  // No task is left that could write more.
  virtual bool has_hung_up() const { return false; }

  // Has the hardware hand over the trace that it holds, which it would do only once it has much.
  virtual void flush_traces() {}
  // One pass over all its rings.
  virtual void drain(const SourceVisitor& visitor) = 0;
  // After each drain: adds the processes that it knows of, and that no FORK record has announced.
  virtual void add_unannounced(Descendants& /*descendants*/, bool /*is_last_drain*/) {}

  // After the last drain: writes a record for the losses that `counted` lacks.
  virtual void report_last_losses(const perfdata::Losses& /*counted*/,
                                  std::uint64_t /*newest_time*/, const SourceVisitor& /*visitor*/) {
  }
  virtual void add_totals(RecordingTotals& totals) const = 0;
};

}  // namespace memprof::capture
