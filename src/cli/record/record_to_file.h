#pragma once

#include <chrono>
#include <vector>

#include "memprof/cli/command.h"
#include "memprof/host/child_process.h"
#include "memprof/host/processes.h"
#include "record_options.h"

namespace memprof::cli {

// For one recording among several. It gets no summary, since its file is not the user's to read.
struct Repetition {
  host::SignalWatch& signals;  // which also watches between the recordings
  host::ChildSetup streams;
};

struct RecordedRun {
  int status = 0;  // that `record` exits with
  std::chrono::nanoseconds elapsed{0};
  std::vector<host::LiveProcess> survivors;  // what the command left running
};

// Records until the command ends, the targets exit or a stop signal comes. Whether it returns or
// throws, a command that it started has ended.
RecordedRun run_recording(const RecordOptions& options, Context& context,
                          const Repetition* repetition = nullptr);

}  // namespace memprof::cli
