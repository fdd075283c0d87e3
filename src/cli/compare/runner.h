#pragma once

#include <sys/resource.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "memprof/host/child_process.h"
#include "memprof/host/signal_watch.h"
#include "record/record_options.h"

namespace memprof::cli {

// Records either of two lines of shell, any number of times, and each time from the same start.
// The recordings are in a private folder. While it exists no stop signal ends memprof, so that the
// folder is always removed. Make it before any thread.
class Runner {
 public:
  // Throws Error.
  Runner(RecordOptions options, std::array<std::string, 2> lines, bool shows_output,
         Context& context);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // Replaces the recording of OLD, which is side 0, or of NEW. Gives the elapsed time, or nothing
  // if a stop signal has come. Throws Error if the command fails.
  std::optional<std::chrono::nanoseconds> record(std::size_t side);
  std::string recording(std::size_t side) const;
  std::optional<host::StopSignal> stop() { return signals_.last_stop(); }

  // The end of what a command that failed wrote to standard error.
  const std::vector<std::string>& last_words() const { return last_words_; }
  // A warning, if a command left processes running.
  const std::optional<std::string>& survivors() const { return survivors_; }

 private:
  RecordOptions options_;
  std::array<std::string, 2> lines_;
  bool shows_output_;
  Context& context_;
  host::SignalWatch signals_;
  // A machine's CPUs differ, by design or by their neighbours, so every run starts on this one.
  int cpu_ = host::another_cpu();
  std::filesystem::path folder_;
  rlimit descriptor_limit_{};
  std::vector<std::string> last_words_;
  std::optional<std::string> survivors_;
};

// "OLD" or "NEW".
std::string_view side_name(std::size_t side);

}  // namespace memprof::cli
