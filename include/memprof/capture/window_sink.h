#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "memprof/capture/record_sink.h"

namespace memprof::capture {

class Window;

// Keeps the last few seconds of a recording, and what is needed to read them, in bounded memory.
// Any thread may have that written as a whole recording, while the recorder goes on.
class WindowSink final : public RecordSink {
 public:
  using Clock = std::chrono::steady_clock;

  // What was written.
  struct Extent {
    std::chrono::nanoseconds length{0};  // less than was asked for, at first
    std::chrono::nanoseconds end{0};     // since the recording began
    std::vector<MappedBuild> builds;     // of the whole recording
  };

  explicit WindowSink(std::chrono::nanoseconds length,
                      std::function<Clock::time_point()> now = Clock::now);
  ~WindowSink() override;

  std::optional<std::uint64_t> live_span_ns() const override;
  void begin(std::vector<perfdata::Event> events, perfdata::Features features,
             perfdata::CaptureSettings settings) override;
  void add_records(Bytes records) override { records_.append(records); }
  void add_trace(const abi::AuxtraceRecord& header, Bytes bytes) override;
  void add_notes(const RoundNotes& notes) override;
  void end_round(bool is_ordered) override;
  void finish() override;

  // No round has ended for a while, as when the first sample in a large binary is being resolved.
  // The window is then of some time ago.
  bool is_held_up() const;
  // For after begin(). `fd` is empty, and `name` is for messages. Throws Error.
  Extent write(int fd, const std::string& name) const;

 private:
  std::chrono::nanoseconds length_;
  std::function<Clock::time_point()> now_;
  Clock::time_point began_at_;
  std::atomic<Clock::time_point> round_ended_at_;
  std::vector<perfdata::Event> events_;
  perfdata::Features features_;
  perfdata::CaptureSettings settings_;
  ByteBuffer records_;  // of this round, so that a sample costs no lock

  mutable std::mutex mutex_;
  std::unique_ptr<Window> window_;
  std::vector<MappedBuild> builds_;
};

}  // namespace memprof::capture
