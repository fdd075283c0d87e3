#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "heap/heap_tracker.h"
#include "memprof/abi/sample.h"
#include "memprof/abi/trace_records.h"
#include "memprof/decode/spe_decoder.h"
#include "stream/live_tasks.h"

namespace memprof::capture {

// Decodes an SPE trace while it is recorded, as far as matching heap objects needs.
class TraceAddresses {
 public:
  // Gets a sample's pid, ip, addr and time.
  using Visit = std::function<void(const abi::Sample&)>;

  explicit TraceAddresses(const abi::TimeConversion& clock) : clock_(clock) {}

  // Learns which process runs on which CPU, from the records that come before its trace.
  void observe(abi::RecordView record, const abi::SampleId& trailer);
  void add(const abi::AuxtraceRecord& header, Bytes bytes, const Visit& visit);
  void finish(const Visit& visit);

 private:
  struct Arrival {
    std::uint64_t time;
    std::uint32_t pid;
  };
  struct Cpu {
    decode::SpeDecoder decoder{0};
    std::uint32_t pid = abi::kAbsent;
    std::deque<Arrival> arrivals;  // after the last record that was decoded
  };

  void deliver(Cpu& cpu, const Visit& visit);

  abi::TimeConversion clock_;
  std::map<std::uint32_t, Cpu> cpus_;
  ByteBuffer payload_;
  std::vector<decode::SpeRecord> records_;
};

// The heap's part in a RecordStream: it passes sampled addresses to a HeapTracker, gives the notes
// that come back, and picks out the samples that fell inside the agent.
class HeapStream final : public TaskListener {
 public:
  // With no `segment`, or a plan that tracks nothing, its notes say why. `trace_clock` is for a
  // plan with a trace, and `live_span_ns` is the sink's. `segment` must outlive this object.
  HeapStream(const backend::EventPlan& plan, const host::HostPaths& paths,
             channel::SharedSegment* segment, std::optional<abi::TimeConversion> trace_clock,
             std::optional<std::uint64_t> live_span_ns);

  void on_new_program(std::uint32_t pid, std::optional<std::uint32_t> parent,
                      std::uint64_t time) override;
  void on_mapping(const abi::MmapRecord& mapping, std::uint64_t time) override;
  void on_process_end(std::uint32_t pid, std::uint64_t time) override;
  // Ignores a record that does not say which process runs on a CPU.
  void observe_switch(const DecodedRecord& record);

  bool is_agent_code(std::uint32_t pid, std::uint64_t ip) const;
  // True, and counted, for a sample that is to be left out.
  bool is_in_agent(const abi::Sample& sample);
  void add_sample(const abi::Sample& sample);
  void add_trace(const abi::AuxtraceRecord& header, Bytes bytes);
  // Both give the notes that are due, if any are.
  std::optional<perfdata::HeapNotes> end_round();
  std::optional<perfdata::HeapNotes> finish();

  std::uint64_t newest_sample() const { return newest_sample_; }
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
  void add_traced_sample(const abi::Sample& sample);
  void ask(const heap::SampledAddress& sample);
  void ask_for_ticks_until(std::uint64_t time);
  std::optional<perfdata::HeapNotes> news_in(perfdata::HeapNotes notes);

  bool kernel_reports_tasks_;
  std::unique_ptr<HeapTracker> tracker_;
  std::optional<TraceAddresses> trace_;
  HeapQueries queries_;
  std::deque<heap::SampledAddress> ticks_ahead_of_trace_;
  std::unordered_map<std::uint32_t, AgentCode> agent_code_;
  std::deque<std::pair<std::uint32_t, std::uint64_t>> ended_;  // pid and time, oldest first
  std::uint64_t agent_samples_ = 0;
  std::uint64_t newest_sample_ = 0;
  perfdata::HeapSummary written_;
  bool is_first_round_ = true;
};

}  // namespace memprof::capture
