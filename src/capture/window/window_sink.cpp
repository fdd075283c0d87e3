#include "memprof/capture/window_sink.h"

#include <utility>

#include "memprof/perfdata/writer.h"
#include "window/window.h"

namespace memprof::capture {

WindowSink::WindowSink(std::chrono::nanoseconds length, std::function<Clock::time_point()> now)
    : length_(length), now_(std::move(now)) {}

WindowSink::~WindowSink() = default;

std::optional<std::uint64_t> WindowSink::live_span_ns() const {
  return static_cast<std::uint64_t>(length_.count());
}

void WindowSink::begin(std::vector<perfdata::Event> events, perfdata::Features features,
                       perfdata::CaptureSettings settings) {
  began_at_ = now_();
  events_ = std::move(events);
  features_ = std::move(features);
  settings_ = std::move(settings);
  window_ = std::make_unique<Window>(events_, length_);
}

void WindowSink::add_trace(const abi::AuxtraceRecord& header, Bytes bytes) {
  const std::scoped_lock lock(mutex_);
  window_->add_trace(header, bytes);
}

void WindowSink::add_notes(const RoundNotes& notes) {
  const std::scoped_lock lock(mutex_);
  window_->add_notes(notes);
  if (notes.builds) {
    builds_ = *notes.builds;
  }
}

void WindowSink::end_round(bool /*is_ordered*/) {
  const std::scoped_lock lock(mutex_);
  abi::for_each_record(records_.bytes(), [this](abi::RecordView record) { window_->add(record); });
  records_ = {};
  round_ended_at_ = now_();
  window_->end_round(round_ended_at_.load() - began_at_);
}

bool WindowSink::is_held_up() const {
  constexpr std::chrono::milliseconds kSeveralRounds{400};
  return now_() - round_ended_at_.load() > kSeveralRounds;
}

void WindowSink::finish() { end_round(true); }

WindowSink::Extent WindowSink::write(int fd, const std::string& name) const {
  perfdata::Writer writer(fd, name, {}, events_, features_, settings_);
  const std::scoped_lock lock(mutex_);
  const Window::Span span = window_->write(writer);
  writer.finish();
  return {.length = span.end - span.start, .end = span.end, .builds = builds_};
}

}  // namespace memprof::capture
