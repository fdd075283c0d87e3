#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>

#include "memprof/capture/heap_tracker.h"
#include "memprof/capture/trace_addresses.h"
#include "memprof/perfdata/writer.h"

namespace memprof::capture {

// The heap's part in a RecordStream: it passes sampled addresses to a HeapTracker, writes the notes
// that come back, and picks out the samples that fell inside the agent.
class HeapStream {
 public:
  // With no `segment`, or a plan that tracks nothing, it says why in the file. `trace_clock` is for
  // a plan with a trace. `segment` and `writer` must outlive this object.
  HeapStream(const backend::EventPlan& plan, const host::HostPaths& paths,
             channel::SharedSegment* segment, std::optional<abi::TimeConversion> trace_clock,
             perfdata::Writer& writer);

  // For each record that is not a sample.
  void observe(abi::RecordView record, const abi::SampleLayout& layout);
  bool is_agent_code(std::uint32_t pid, std::uint64_t ip) const;
  // True, and counted, for a sample that is to be left out.
  bool is_in_agent(const abi::Sample& sample);
  void add_sample(const abi::Sample& sample);
  void add_trace(const abi::AuxtraceRecord& header, RingBytes bytes);
  void end_round();
  void finish();

  // For after finish().
  const perfdata::HeapSummary& summary() const { return written_; }

 private:
  // Empty in a program that has no agent. Hardware's records come in no order, hence the time.
  struct AgentCode {
    std::uint64_t start = 0;
    std::uint64_t length = 0;
    std::uint64_t time = 0;
  };

  void note_agent_code(std::uint32_t pid, const AgentCode& code);
  void note_new_program(std::uint32_t pid, const AgentCode& code);
  void add_traced_sample(const abi::Sample& sample);
  void ask(const heap::SampledAddress& sample);
  void ask_for_ticks_until(std::uint64_t time);
  void write(perfdata::HeapNotes notes);

  perfdata::Writer& writer_;
  bool has_agent_;
  bool kernel_reports_tasks_;
  std::unique_ptr<HeapTracker> tracker_;
  std::optional<TraceAddresses> trace_;
  HeapQueries queries_;
  std::deque<heap::SampledAddress> ticks_ahead_of_trace_;
  std::unordered_map<std::uint32_t, AgentCode> agent_code_;
  std::uint64_t agent_samples_ = 0;
  std::uint64_t newest_sample_ = 0;
  perfdata::HeapSummary written_;
};

}  // namespace memprof::capture
