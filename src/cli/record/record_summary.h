#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "memprof/backend/event_plan.h"
#include "memprof/capture/output_file.h"
#include "memprof/capture/recording_totals.h"
#include "memprof/capture/unsampled_children.h"
#include "memprof/host/processes.h"

namespace memprof::cli {

struct SummaryLine {
  enum class Kind {
    kDetail,  // for --verbose
    kNote,
    kWarning,  // data was lost, or is not to be trusted
  };

  std::string text;
  Kind kind;
};

struct FinishedRecording {
  using BusyChildren = std::vector<capture::UnsampledChildren::Busy>;

  const backend::EventPlan& plan;
  const capture::RecordingTotals& totals;
  std::chrono::milliseconds delay;
  std::chrono::duration<double> elapsed;
  BusyChildren unsampled_children;
};

// What a recording lacks and why, wherever it went.
std::vector<SummaryLine> recording_shortfalls(const FinishedRecording& recording);

// The lines that close a recording in a file: what it holds, what it lacks and why, and what to
// type next. When all is well, all but one are details.
std::vector<SummaryLine> record_summary(const FinishedRecording& recording,
                                        const capture::OutputFile& output,
                                        std::uint64_t bytes_written);

// Of the processes, one at least, that the command has left running.
std::string survivors_line(const std::vector<host::LiveProcess>& survivors);

// The command that reports on the recording at `path`.
std::string report_command_for(const std::string& path);

}  // namespace memprof::cli
