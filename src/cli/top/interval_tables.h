#pragma once

#include "top/live_recording.h"

namespace memprof::cli {

// Prints the report of the window at each interval, until there have been enough, the recording
// has ended or nobody reads. Throws Error.
void print_interval_tables(LiveRecording& recording, const TopOptions& options,
                           const Context& context);

}  // namespace memprof::cli
