#include "record_to_file.h"

#include <unistd.h>

#include <optional>
#include <utility>

#include <fmt/format.h>

#include "memprof/capture/file_sink.h"
#include "memprof/capture/kept_binaries.h"
#include "memprof/symbols/locate.h"
#include "record_session.h"

namespace memprof::cli {
namespace {

// The order of members matters: opening a FIFO waits while Ctrl-C still ends memprof.
class FileRecording {
 public:
  FileRecording(const RecordOptions& options, Context& context, RecordingSetup setup,
                const Repetition* repetition)
      : options_(options),
        context_(context),
        output_(options.file),
        sink_(output_, options.compress),
        is_repetition_(repetition != nullptr),
        signals_(repetition != nullptr ? repetition->signals : own_signals_.emplace()),
        session_(options, context, std::move(setup), signals_, streams(repetition)) {}

  RecordedRun run() {
    if (const auto status = session_.start(sink_)) {
      return {.status = *status};
    }
    std::vector<SummaryLine> summary;
    try {
      session_.announce();
      if (const auto running = output_.publish()) {
        session_.note("a recording that is still running made way, and is now " + *running);
      }
      summary = record();
    } catch (const std::exception& failure) {
      abandon(failure);
      throw;
    }
    result_.status = session_.conclude(summary, !is_repetition_);
    result_.survivors = session_.survivors();
    return result_;
  }

 private:
  host::ChildSetup streams(const Repetition* repetition) const {
    if (repetition != nullptr) {
      return repetition->streams;
    }
    return {.output = output_.is_standard_output() ? STDERR_FILENO : -1};
  }

  std::vector<SummaryLine> record() {
    while (session_.record_round()) {
    }
    const FinishedRecording recording = session_.finish();
    result_.elapsed = std::chrono::round<std::chrono::nanoseconds>(recording.elapsed);
    std::optional<std::string> copy_failure;
    if (options_.keeps_binaries()) {
      copy_failure = capture::keep_binaries(
          recording.totals.builds, symbols::default_kept_binaries(), capture::kMostKeptBytes,
          [this] { return signals_.has_stopped(); });
    }
    const std::string first_name = output_.name();
    output_.settle();
    if (output_.name() != first_name) {
      context_.warn(fmt::format("{} was taken or moved meanwhile; this recording is {}", first_name,
                                output_.name()));
    }
    std::vector<SummaryLine> summary;
    if (!is_repetition_) {
      summary = record_summary(recording, output_, sink_.bytes_written());
    }
    if (copy_failure) {
      summary.insert(summary.begin(), {*copy_failure, SummaryLine::Kind::kNote});
    }
    return summary;
  }

  void abandon(const std::exception& failure) {
    session_.stop_recording();
    if (const auto unfinished = output_.withdraw(); unfinished && !is_repetition_) {
      context_.note("to read what was recorded: " + report_command_for(*unfinished));
    }
    session_.abandon(failure);
  }

  const RecordOptions& options_;
  Context& context_;
  capture::OutputFile output_;
  capture::FileSink sink_;
  bool is_repetition_;
  std::optional<host::SignalWatch> own_signals_;
  host::SignalWatch& signals_;
  RecordSession session_;
  RecordedRun result_;
};

}  // namespace

RecordedRun run_recording(const RecordOptions& options, Context& context,
                          const Repetition* repetition) {
  return FileRecording(options, context, set_up_recording(options, context), repetition).run();
}

}  // namespace memprof::cli
