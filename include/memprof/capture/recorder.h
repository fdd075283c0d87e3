#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "memprof/capture/descendants.h"
#include "memprof/capture/preparation.h"
#include "memprof/capture/record_sink.h"
#include "memprof/capture/recording_totals.h"
#include "memprof/capture/targets.h"

namespace memprof::capture {

class BackgroundRounds;
class RecordStream;
class SampleSource;
struct SourceVisitor;

struct RecorderOptions {
  RingRequest rings;
  std::chrono::milliseconds delay{0};  // from start() until sampling does
  // These only go to the sink.
  std::string target;
  std::string version;
  std::vector<std::string> command_line;
};

// One recording. It works in rounds: each waits for the sources, and drains all their rings.
//
//   SampleSource (kernel, agents) -> BackgroundRounds -> RecordStream -> RecordSink
//
// Any call may throw Error.
//
//   Recorder recorder(...);
//   recorder.start();
//   ... release the command ...
//   while (... it runs ... && recorder.record_round(signals.fd())) {}
//   recorder.finish();
class Recorder {
 public:
  // Opens the events and begins the sink. `plan` and `agents` are a Preparation's. The references
  // must outlive this object.
  Recorder(host::PerfSyscalls& kernel, const backend::Machine& machine, backend::EventPlan plan,
           std::shared_ptr<AgentSource> agents, Targets targets, const RecorderOptions& options,
           RecordSink& sink);
  ~Recorder();

  void start();
  // Waits until a ring is half full, `interrupt_fd` is readable or a moment has passed. Then moves
  // what the rings hold to the sink. False once the attached targets have exited.
  bool record_round(int interrupt_fd);
  RecordingTotals finish(perfdata::CommandRun command = {});

  const backend::EventPlan& plan() const { return plan_; }
  // What could not be done as it was asked for, the plan's notes included. Whole after start().
  const std::vector<std::string>& notes() const { return notes_; }
  // Only a launched command has them.
  const std::optional<Descendants>& descendants() const { return descendants_; }

 private:
  using Clock = std::chrono::steady_clock;

  SampleSource& sampler() const { return *sources_.front(); }
  void begin_stream(const backend::Machine& machine, const RecorderOptions& options,
                    RecordSink& sink);
  SourceVisitor visitor();
  void enable_sampling_if_due();
  void wait(int interrupt_fd);
  void drain_sources(bool is_last);

  host::PerfSyscalls& kernel_;
  Targets targets_;
  std::chrono::milliseconds delay_;
  backend::EventPlan plan_;
  std::vector<std::shared_ptr<SampleSource>> sources_;  // the first takes the samples
  std::vector<std::string> notes_;
  bool has_stacks_;
  bool is_live_;
  ByteBuffer trimmed_;
  std::unique_ptr<RecordStream> stream_;
  std::unique_ptr<BackgroundRounds> background_;  // has stream_ to itself, until it has caught up
  std::optional<Descendants> descendants_;
  std::optional<Clock::time_point> sampling_due_at_;
  Clock::time_point started_at_;
  bool cut_off_ = false;
};

}  // namespace memprof::capture
