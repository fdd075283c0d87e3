#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "memprof/capture/agent_source.h"
#include "memprof/capture/background_rounds.h"
#include "memprof/capture/descendants.h"
#include "memprof/capture/heap_stream.h"
#include "memprof/capture/kernel_source.h"
#include "memprof/capture/output_file.h"
#include "memprof/capture/record_stream.h"
#include "memprof/capture/targets.h"

namespace memprof::capture {

struct RecorderOptions {
  RingRequest rings;
  bool compress = false;
  std::chrono::milliseconds delay{0};  // from start() until sampling does
  // These only go into the file.
  std::string target;
  std::string version;
  std::vector<std::string> command_line;
};

struct RingUse {
  RingSizes sizes;
  bool shrunk = false;  // the kernel would lock no more
};

// One recording, from its sources to a complete file. The kernel is a source unless the backend is
// the probe, and the agents are one whenever they are preloaded. Any call may throw Error.
//
//   Recorder recorder(...);
//   recorder.start();
//   ... release the command ...
//   while (... it runs ... && recorder.record_round(signals.fd())) {}
//   recorder.finish();
class Recorder {
 public:
  // Opens the events and writes the head of the file. `agents` is null unless the plan has an
  // agent. It and the references must outlive this object.
  Recorder(host::PerfSyscalls& kernel, const backend::Machine& machine, backend::EventPlan plan,
           Targets targets, const RecorderOptions& options, const OutputFile& output,
           AgentSource* agents = nullptr);

  void start();
  // Waits until a ring is half full, `interrupt_fd` is readable or a moment has passed. Then moves
  // what the rings hold to the file. False once the attached targets have exited.
  bool record_round(int interrupt_fd);
  void finish(perfdata::CommandRun command = {});

  const backend::EventPlan& plan() const { return plan_; }
  // What could not be done as it was asked for, the plan's notes included. Whole after start().
  const std::vector<std::string>& notes() const { return notes_; }
  RingUse rings() const;
  const AgentSource* agents() const { return agents_; }
  // The kernel closed the events of a target that ran on, as it does at the exec of a setuid file.
  bool was_cut_off() const { return cut_off_; }
  // The recording ended before its delay had passed.
  bool never_sampled() const { return sampling_due_at_.has_value(); }
  std::chrono::milliseconds delay() const { return delay_; }
  // These are for after finish().
  const HeapStream& heap() const { return *heap_; }
  const std::vector<MappedBuild>& builds() const { return stream_->builds(); }
  // Only a launched command has them.
  const std::optional<Descendants>& descendants() const { return descendants_; }
  const RecordingTotals& totals() const { return stream_->totals(); }
  std::uint64_t bytes_written() const { return writer_->bytes_written(); }

 private:
  using Clock = std::chrono::steady_clock;

  void begin_file(const backend::Machine& machine, const RecorderOptions& options,
                  const OutputFile& output);
  void describe_trace_and_kernel();
  void describe_what_is_running();
  void enable_sampling_if_due();
  void wait(int interrupt_fd);
  void drain_sources();
  void follow_unsampled_processes();
  void add_records(Bytes records);

  host::PerfSyscalls& system_;
  host::HostPaths paths_;
  Targets targets_;
  std::chrono::milliseconds delay_;
  backend::EventPlan plan_;
  std::optional<KernelSource> kernel_;
  AgentSource* agents_;
  std::vector<std::string> notes_;
  std::optional<perfdata::Writer> writer_;
  std::optional<HeapStream> heap_;
  std::optional<RecordStream> stream_;
  std::optional<BackgroundRounds> background_;  // while set, stream_ and writer_ are its to use
  std::optional<Descendants> descendants_;
  std::size_t unsampled_followed_ = 0;
  std::optional<Clock::time_point> sampling_due_at_;
  Clock::time_point started_at_;
  bool cut_off_ = false;
};

}  // namespace memprof::capture
