#include "heap/heap_tracker.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "enrichers/exit_finder.h"
#include "memprof/base/error.h"
#include "ring_reader.h"

namespace memprof::capture {
namespace {

constexpr int kLongestHeapWaitMs = 16;  // a step of the agents' coarse time
constexpr std::uint64_t kLivenessCheckIntervalNs = 100'000'000;

template <typename Item>
void move_to_end(std::vector<Item>& from, std::vector<Item>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

void add_heap_notes(perfdata::HeapNotes more, perfdata::HeapNotes& notes) {
  notes.summary = std::move(more.summary);
  move_to_end(more.stacks, notes.stacks);
  move_to_end(more.objects, notes.objects);
  move_to_end(more.sizes, notes.sizes);
  move_to_end(more.partial_stacks, notes.partial_stacks);
  move_to_end(more.counts, notes.counts);
  move_to_end(more.ends, notes.ends);
}

heap::MatcherOptions options_of_backend(const backend::EventPlan& plan) {
  // A tick is stamped while its thread stands still, and ticks come in order.
  if (!plan.has_hardware()) {
    return {.uncertainty_ns = 100, .lateness_ns = 0};
  }
  // A trace is stamped by the processor, but is read only when its buffer is flushed.
  if (plan.traces()) {
    return {.uncertainty_ns = 1'000, .lateness_ns = 5'000'000'000};
  }
  // The rest are stamped in the interrupt that follows the access.
  return {.uncertainty_ns = 5'000, .lateness_ns = 1'000'000'000};
}

}  // namespace

heap::MatcherOptions matcher_options(const backend::EventPlan& plan,
                                     std::optional<std::uint64_t> live_span_ns) {
  heap::MatcherOptions options = options_of_backend(plan);
  if (live_span_ns) {
    // Enough for the two rounds in the sorter, and for a trace that is flushed in every round.
    constexpr std::uint64_t kLongestLiveLatenessNs = 300'000'000;
    options.lateness_ns = std::min(options.lateness_ns, kLongestLiveLatenessNs);
    options.forget_after_ns = *live_span_ns;
  }
  return options;
}

HeapTracker::HeapTracker(channel::SharedSegment& segment, const HeapClockReader& clock,
                         const heap::MatcherOptions& options)
    : segment_(segment), clock_(clock), matcher_(options), stop_(::eventfd(0, EFD_CLOEXEC)) {
  if (!stop_) {
    throw Error("cannot start tracking allocations: " + errno_text(errno),
                "raise ulimit -n, or pass --no-heap");
  }
  outbox_ = matcher_.take_notes();
  running_ = std::async(std::launch::async, [this] { run(); });
}

HeapTracker::~HeapTracker() { stop(); }

void HeapTracker::stop() {
  if (running_.valid()) {
    ::eventfd_write(stop_.get(), 1);
    running_.wait();
  }
}

perfdata::HeapNotes HeapTracker::exchange(HeapQueries queries) {
  if (running_.valid() && running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    running_.get();
  }
  const std::scoped_lock lock(mutex_);
  inbox_.push_back(std::move(queries));
  return std::exchange(outbox_, {.summary = outbox_.summary});
}

perfdata::HeapNotes HeapTracker::finish(HeapQueries queries) {
  stop();
  perfdata::HeapNotes notes = exchange(std::move(queries));
  make_pass();
  matcher_.finish();
  add_heap_notes(std::move(outbox_), notes);
  add_heap_notes(matcher_.take_notes(), notes);
  return notes;
}

void HeapTracker::run() {
  std::array watched{pollfd{.fd = segment_.wake_fd(), .events = POLLIN},
                     pollfd{.fd = stop_.get(), .events = POLLIN}};
  for (bool has_more = false;
       ::poll(watched.data(), watched.size(), has_more ? 0 : kLongestHeapWaitMs) <= 0 ||
       watched[1].revents == 0;) {
    has_more = make_pass();
  }
}

bool HeapTracker::make_pass() {
  std::unique_lock lock(mutex_);
  const std::vector<HeapQueries> rounds = std::exchange(inbox_, {});
  lock.unlock();
  for (const HeapQueries& round : rounds) {
    for (const heap::SampledAddress& sample : round.samples) {
      matcher_.add_sample(sample);
    }
    for (const auto& [pid, time] : round.new_programs) {
      matcher_.end_program(pid, time);
    }
  }

  heap::LogPass pass{.began = clock_.read().time};
  segment_.set_time(pass.began);
  segment_.acknowledge_wakeup();
  std::size_t number = 0;
  for (const channel::Pool pool : {channel::Pool::kHeapOwned, channel::Pool::kHeapShared}) {
    for (const channel::RingView& ring : segment_.rings(pool)) {
      drain_ring(number++, ring);
    }
  }
  pass.dropped_records = segment_.lost(channel::Loss::kHeapRecords);
  pass.ended = clock_.read().time;
  end_dead_programs(pass.ended);
  const bool has_more = matcher_.end_pass(pass);

  lock.lock();
  add_heap_notes(matcher_.take_notes(), outbox_);
  return has_more;
}

// The records are copied before they are looked at, since the program can change them.
void HeapTracker::drain_ring(std::size_t number, const channel::RingView& ring) {
  const std::atomic_ref shared_tail(ring.control->page.data_tail);
  const std::uint64_t head = std::atomic_ref(ring.control->page.data_head).load();
  const std::uint64_t tail = shared_tail.load(std::memory_order_relaxed);
  if (head == tail) {
    return;
  }
  const bool is_sound = head - tail <= ring.data.size() && (head | tail) % sizeof head == 0;
  std::vector<std::uint64_t> words;
  if (is_sound) {
    const RingBytes bytes = RingBytes::at(ring.data, tail, head - tail);
    words.reserve(bytes.size() / sizeof head);
    for (const Bytes part : {bytes.first, bytes.second}) {
      const auto* first = reinterpret_cast<const std::uint64_t*>(part.data());
      const std::size_t count = part.size() / sizeof head;
      words.insert(words.end(), first, first + count);
    }
  }
  shared_tail.store(head);
  ring.wake_writer();
  if (is_sound) {
    matcher_.add_records(number, std::move(words), clock_.read());
  } else {
    matcher_.note_damage(number);
  }
}

// No record says that a process is gone: one that is killed writes none, and the exit of its first
// thread need not be its end.
void HeapTracker::end_dead_programs(std::uint64_t now) {
  if (now < next_liveness_check_) {
    return;
  }
  next_liveness_check_ = now + kLivenessCheckIntervalNs;
  for (const std::uint32_t pid : matcher_.running_pids()) {
    if (static_cast<pid_t>(pid) <= 0 || has_vanished(pid)) {
      matcher_.end_program(pid, clock_.read().time);
    }
  }
}

}  // namespace memprof::capture
