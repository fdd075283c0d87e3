#include "top/live_recording.h"

#include <poll.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/draft_file.h"
#include "memprof/base/error.h"
#include "memprof/base/standard_streams.h"
#include "memprof/capture/output_file.h"
#include "memprof/symbols/locate.h"

namespace memprof::cli {

LiveRecording::LiveRecording(const TopOptions& options, Context& context, host::ChildSetup streams)
    : options_(options),
      context_(context),
      sink_(options.window),
      session_(options.record, context, set_up_recording(options.record, context), signals_,
               streams),
      state_{.subject = options.record.target_text()} {}

LiveRecording::~LiveRecording() { join(SIGTERM); }

std::optional<int> LiveRecording::start() {
  if (const auto status = session_.start(sink_)) {
    return status;
  }
  session_.announce();
  thread_ = std::thread([this] { record(); });
  return std::nullopt;
}

void LiveRecording::record() {
  try {
    record_until_the_end();
    session_.stop_recording();
    watch_signals();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    session_.stop_recording();
  }
  const std::scoped_lock lock(mutex_);
  state_.must_quit = true;
  state_.has_failed = failure_ != nullptr;
  changed_.notify_all();
}

void LiveRecording::record_until_the_end() {
  using Clock = std::chrono::steady_clock;
  Clock::time_point due = Clock::now() + options_.interval;
  while (session_.record_round()) {
    if (const auto signal_number = signal_to_end_with()) {
      session_.cut_short(*signal_number);
      break;
    }
    if (const Clock::time_point now = Clock::now(); now >= due && !sink_.is_held_up()) {
      due += ((now - due) / options_.interval + 1) * options_.interval;
      publish();
    }
  }
  const FinishedRecording recording = session_.finish();
  summary_ = recording_shortfalls(recording);
  publish(ending_of(recording));
}

// The last window may be looked at for long after the target has gone.
void LiveRecording::watch_signals() {
  constexpr int kLongestWaitMs = 50;
  while (!signals_.has_stopped() && !signal_to_end_with()) {
    pollfd watched{.fd = signals_.fd(), .events = POLLIN};
    ::poll(&watched, 1, kLongestWaitMs);
  }
}

std::string LiveRecording::ending_of(const FinishedRecording& recording) {
  const backend::Target target = options_.record.request.target;
  const std::optional<int> status = session_.command_status();
  if (target == backend::Target::kLaunched && status) {
    return *status == 0 ? "exited" : fmt::format("exited with status {}", *status);
  }
  const bool has_exited = target == backend::Target::kAttached && !status &&
                          !session_.was_stopped() && !recording.totals.was_cut_off;
  return has_exited ? "exited" : "no longer sampled";
}

// A process's name is read anew, since an exec changes it.
void LiveRecording::publish(std::string ending) {
  const std::optional<pid_t> pid = session_.only_process();
  const auto process =
      pid && ending.empty() ? host::read_task_status(context_.machine, *pid) : std::nullopt;
  const std::scoped_lock lock(mutex_);
  ++state_.version;
  if (process) {
    state_.subject = fmt::format("{} (pid {})", process->name, *pid);
  }
  state_.ending = std::move(ending);
  changed_.notify_all();
}

std::optional<int> LiveRecording::signal_to_end_with() const {
  const std::scoped_lock lock(mutex_);
  return ends_with_;
}

void LiveRecording::join(int signal_number) {
  if (thread_.joinable()) {
    std::unique_lock lock(mutex_);
    ends_with_ = signal_number;
    lock.unlock();
    thread_.join();
  }
}

int LiveRecording::end(int signal_number, std::exception_ptr failure) {
  join(signal_number);
  try {
    if (failure_ || failure) {
      std::rethrow_exception(failure_ ? failure_ : std::move(failure));
    }
  } catch (const std::exception& cause) {
    session_.abandon(cause);
    throw;
  }
  std::ranges::move(of_saving_, std::back_inserter(summary_));
  return session_.conclude(summary_);
}

LiveRecording::State LiveRecording::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

LiveRecording::State LiveRecording::wait_for_newer(std::uint64_t version,
                                                   std::chrono::milliseconds limit) const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, limit, [&] { return state_.version > version || state_.must_quit; });
  return state_;
}

WindowFile LiveRecording::take_window() const {
  const std::string name = "the window in memory";
  const Descriptor created(::memfd_create("memprof-window", MFD_CLOEXEC));
  WindowFile window{.file = above_standard_streams(created.get()), .analysis = options_.analysis};
  if (!window.file) {
    throw file_error("write " + name, errno);
  }
  window.extent = sink_.write(window.file.get(), name);
  window.analysis.input = descriptor_path(window.file.get());
  window.analysis.binaries->begin_recording();
  return window;
}

std::string LiveRecording::save(const WindowFile& window) {
  std::string name = capture::copy_to_unused_name(
      window.file.get(), options_.saved_file.empty() ? options_.record.file : options_.saved_file);
  std::optional<std::string> copy_failure;
  if (options_.record.keeps_binaries()) {
    copy_failure =
        capture::keep_binaries(window.extent.builds, symbols::default_kept_binaries(),
                               capture::kMostKeptBytes, [this] { return state().must_quit; });
  }
  const std::scoped_lock lock(mutex_);
  if (copy_failure) {
    of_saving_.push_back({std::move(*copy_failure), SummaryLine::Kind::kNote});
  }
  of_saving_.push_back(
      {fmt::format("saved a window as {}; next: {}", name, report_command_for(name)),
       SummaryLine::Kind::kNote});
  return name;
}

}  // namespace memprof::cli
