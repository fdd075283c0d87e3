#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "memprof/base/descriptor.h"
#include "memprof/capture/window_sink.h"
#include "record/record_session.h"
#include "top/top_options.h"

namespace memprof::cli {

// One window, as a whole recording in memory.
struct WindowFile {
  Descriptor file;
  capture::WindowSink::Extent extent;
  AnalysisOptions analysis;  // that open it
};

// A recording into a sliding window. It runs on a thread of its own, so that neither a slow query
// nor a full pipe lets the rings overflow, and that thread prints nothing. Between start() and
// end(), any thread may call the rest. Any call may throw Error.
class LiveRecording {
 public:
  struct State {
    std::uint64_t version = 0;  // grows at each interval, and once more at the end
    std::string subject;        // "redis-server (pid 4312)"
    std::string ending;         // "exited with status 1"; empty while it is recorded
    bool must_quit = false;     // a signal has come, or the recording has failed
    bool has_failed = false;
  };

  // Make it before any other thread. The references must outlive it.
  LiveRecording(const TopOptions& options, Context& context, host::ChildSetup streams);
  LiveRecording(const LiveRecording&) = delete;
  LiveRecording& operator=(const LiveRecording&) = delete;
  ~LiveRecording();

  // Gives the exit status if a stop signal came first.
  std::optional<int> start();
  // A command that still runs is sent `signal_number`. Gives the exit status once it has ended.
  // `failure` is one of the caller's, which is thrown at that point, as the recorder's own is.
  int end(int signal_number, std::exception_ptr failure = nullptr);
  // After end().
  bool has_survivors() const { return !session_.survivors().empty(); }

  State state() const;
  // Returns sooner than `limit` if the version is above `version`, or memprof must quit.
  State wait_for_newer(std::uint64_t version, std::chrono::milliseconds limit) const;
  WindowFile take_window() const;
  // Never replaces a file. Gives the name that it took.
  std::string save(const WindowFile& window);

 private:
  void record();
  void record_until_the_end();
  void watch_signals();
  void publish(std::string ending = {});
  std::string ending_of(const FinishedRecording& recording);
  std::optional<int> signal_to_end_with() const;
  void join(int signal_number);

  const TopOptions& options_;
  Context& context_;
  capture::WindowSink sink_;
  host::SignalWatch signals_;
  RecordSession session_;
  std::vector<SummaryLine> summary_;
  std::exception_ptr failure_;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  State state_;
  std::optional<int> ends_with_;
  std::vector<SummaryLine> of_saving_;

  std::thread thread_;
};

}  // namespace memprof::cli
