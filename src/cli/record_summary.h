#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "memprof/capture/recorder.h"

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

// The lines that close a recording: what it holds, what it lacks and why, and what to type next.
// When all is well, all but one are details.
std::vector<SummaryLine> record_summary(const capture::Recorder& recorder,
                                        const capture::OutputFile& output,
                                        std::chrono::duration<double> elapsed);

// Of the processes, one at least, that the command has left running.
std::string survivors_line(const std::vector<host::LiveProcess>& survivors);

// The command that reports on the recording at `path`.
std::string report_command_for(const std::string& path);

}  // namespace memprof::cli
