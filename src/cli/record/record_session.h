#pragma once

#include <chrono>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "memprof/capture/recorder.h"
#include "memprof/capture/unsampled_children.h"
#include "memprof/cli/command.h"
#include "memprof/host/child_process.h"
#include "record_options.h"
#include "record_summary.h"

namespace memprof::cli {

// All that is settled before a command is started.
struct RecordingSetup {
  std::optional<capture::Targets> targets;  // nothing for a command, as it has no pid yet
  backend::Machine machine;
  capture::Preparation prepared;
};

// Throws Error.
RecordingSetup set_up_recording(const RecordOptions& options, const Context& context);

// The life of one recording and of its command, whatever the sink is. Any call may throw Error.
//
//   RecordSession session(...);
//   if (const auto status = session.start(sink)) return *status;
//   session.announce();
//   while (session.record_round()) {}     } these print nothing, and another
//   session.finish();                     } thread may make the calls
//   return session.conclude(summary);     or abandon(), if any of the above has failed
class RecordSession {
 public:
  // The command is held until start(). The references must outlive this object.
  RecordSession(const RecordOptions& options, Context& context, RecordingSetup setup,
                host::SignalWatch& signals, host::ChildSetup streams);

  // Gives the exit status if a stop signal came first, and the command never ran.
  std::optional<int> start(capture::RecordSink& sink);
  void announce() const;
  // False once the command has ended, the targets have exited or a stop signal has come.
  bool record_round();
  // In place of a stop signal, for a recording that memprof itself ends. The command will be sent
  // this one, and its status then says nothing.
  void cut_short(int signal_number);
  // What it gives refers to this object.
  FinishedRecording finish();

  // Sees the command to its end, prints the summary, and gives the exit status.
  int conclude(const std::vector<SummaryLine>& summary, bool mentions_survivors = true);
  // The recording has failed, which is no reason for the profiled program to.
  void abandon(const std::exception& failure);
  // Agents that run on see the channel close, and stop.
  void stop_recording() { recorder_.reset(); }

  // Unless it was asked to be quiet.
  void note(const std::string& line) const;
  bool was_stopped() const { return stop_.has_value(); }
  // The command, or the process of -p, unless there are others to sample too.
  std::optional<pid_t> only_process() const;
  // Of a command that has ended.
  std::optional<int> command_status() { return child_ ? child_->status() : std::nullopt; }
  // What the command left running, after conclude().
  const std::vector<host::LiveProcess>& survivors() const { return survivors_; }

 private:
  void say(const std::vector<std::string>& lines) const;
  perfdata::CommandRun command_run();
  void tell_command();
  void find_survivors(bool mentions_them);

  const RecordOptions& options_;
  Context& context_;
  RecordingSetup setup_;
  host::SignalWatch& signals_;
  std::optional<host::ChildProcess> child_;  // before the recorder raises the descriptor limit
  std::optional<capture::Recorder> recorder_;
  std::chrono::steady_clock::time_point started_at_;
  std::optional<host::StopSignal> stop_;
  bool is_cut_short_ = false;
  std::optional<capture::UnsampledChildren> unsampled_children_;
  backend::EventPlan plan_;  // as it was opened
  capture::RecordingTotals totals_;
  std::optional<capture::Descendants> descendants_;
  std::vector<host::LiveProcess> survivors_;
};

}  // namespace memprof::cli
