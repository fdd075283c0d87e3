#include "window/window.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "enrichers/exit_finder.h"
#include "raw_clock.h"

namespace memprof::capture {
namespace {

// The heap's objects come a round or a few after their samples. Where the last samples before a
// pause have none by this time, they never will, and the recording says so.
constexpr std::chrono::milliseconds kLongestWaitForObjects{800};
// The matcher vouches for times up to its margin of error before the last that it has matched.
constexpr std::uint64_t kMatchingMarginNs = 5'000;
// A record may be older than those before it by this much: a moved mapping is dated back.
constexpr std::uint64_t kLatestRecordNs = 1'000'000'000;
constexpr std::chrono::milliseconds kForgettingInterval{500};

using CountsByKey = std::map<std::string, std::uint64_t>;

CountsByKey counts_since(CountsByKey counts, const CountsByKey& before) {
  for (const auto& [key, count] : before) {
    counts[key] -= count;
  }
  std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
  return counts;
}

perfdata::BurstCounts bursts_since(const perfdata::BurstCounts& now,
                                   const perfdata::BurstCounts& before) {
  return {.by_ending = counts_since(now.by_ending, before.by_ending),
          .untimed = now.untimed - before.untimed,
          .cold = now.cold - before.cold,
          .without_decoder = now.without_decoder - before.without_decoder,
          .unnamed_accesses = now.unnamed_accesses - before.unnamed_accesses,
          .unnamed_ticks = now.unnamed_ticks - before.unnamed_ticks};
}

}  // namespace

Window::Window(std::span<const perfdata::Event> events, Duration length)
    : events_(events),
      length_(length),
      length_ns_(static_cast<std::uint64_t>(length.count())),
      tasks_(events_, events.front().ids.empty() ? 0 : events.front().ids.front()) {}

void Window::add(abi::RecordView record) {
  using enum abi::RecordType;
  const abi::RecordType type = record.type();
  if (type == kSample) {
    add_sample(record);
  } else if (type == kMemprofNote) {
    add_note(record);
  } else if (type == kAuxtraceInfo || type == kTimeConv) {
    trace_description_.append(record.bytes());
  } else if (TaskHistory::follows(type)) {
    totals_.newest_time = std::max(totals_.newest_time, tasks_.add(record));
  } else {
    open_.records.append(record.bytes());
  }
}

void Window::add_sample(abi::RecordView record) {
  const std::uint32_t event = events_.event_of_sample(record);
  abi::Sample sample;
  if (event == perfdata::EventSet::kUnknown || !events_.layout(event).decode(record, sample) ||
      sample.time < horizon_) {
    return;
  }
  open_.records.append(record.bytes());
  open_.oldest_sample = std::min(open_.oldest_sample, sample.time);
  totals_.newest_time = std::max(totals_.newest_time, sample.time);
  if (events_.layout(event).attr().type == abi::kTypeSoftware) {
    open_.oldest_tick = std::min(open_.oldest_tick, sample.time);
    open_.newest_tick = std::max(open_.newest_tick, sample.time);
  }
  note_address(sample.pid, sample.addr, sample.time);
}

void Window::note_address(std::uint32_t pid, std::uint64_t address, std::uint64_t time) {
  open_.pids.insert(pid);
  if (address != 0) {
    totals_.newest_address_time = std::max(totals_.newest_address_time, time);
  }
}

void Window::add_note(abi::RecordView record) {
  perfdata::Notes notes;
  perfdata::read_note(record, notes);
  if (!notes.thread_areas.empty()) {
    tasks_.add_areas(notes.thread_areas);
  } else if (notes.probe.level_times) {
    level_times_ = notes.probe.level_times;
  } else if (notes.probe.bursts != perfdata::BurstCounts{}) {
    totals_.bursts = std::move(notes.probe.bursts);
  } else if (!notes.probe.unsampled.empty()) {
    unsampled_.push_back({std::move(notes.probe.unsampled.front()), totals_.elapsed});
  } else {
    open_.records.append(record.bytes());
  }
}

void Window::add_trace(const abi::AuxtraceRecord& header, Bytes bytes) {
  open_.traces.emplace_back(Trace{.header = header}).bytes.append(bytes);
}

void Window::add_notes(const RoundNotes& notes) {
  tasks_.add_areas(notes.thread_areas);
  perfdata::encode_stall_notes(open_.records, notes.stalls);
  for (const perfdata::StallEvidence& stall : notes.stalls) {
    note_address(stall.pid, stall.address, stall.time);
  }
  pages_.insert(pages_.end(), notes.pages.begin(), notes.pages.end());
  if (notes.counts) {
    totals_.counts = *notes.counts;
  }
  // A trace's samples have objects to wait for too, and only the recorder has decoded them.
  totals_.newest_address_time = std::max(totals_.newest_address_time, notes.newest_heap_sample);
  if (notes.heap) {
    heap_.add(*notes.heap);
    totals_.agent_samples = notes.heap->summary.agent_samples;
  }
}

void Window::end_round(Duration now) {
  totals_.elapsed = now;
  open_.totals = totals_;
  unmatched_.push_back(std::exchange(open_, {}));
  while (!unmatched_.empty() &&
         (is_matched(unmatched_.front()) ||
          now - unmatched_.front().totals.elapsed > kLongestWaitForObjects)) {
    rounds_.push_back(std::move(unmatched_.front()));
    unmatched_.pop_front();
  }
  slide();
  if (now - forgot_at_ >= kForgettingInterval) {
    forgot_at_ = now;
    forget_state();
  }
}

bool Window::is_matched(const Round& round) const {
  const std::uint64_t newest = round.totals.newest_address_time;
  return newest - std::min(newest, kMatchingMarginNs) <= heap_.matched_until();
}

// A recorder that was held up ends a round late, with all that came meanwhile. So the ticks, which
// come in order, must fit the length too, or the window would claim more CPU time than there was.
void Window::slide() {
  std::uint64_t newest_tick = 0;
  for (const Round& round : rounds_) {
    newest_tick = std::max(newest_tick, round.newest_tick);
  }
  const auto is_too_old = [&](const Round& round) {
    return rounds_.back().totals.elapsed - round.totals.elapsed >= length_ ||
           round.oldest_tick < newest_tick - std::min(newest_tick, length_ns_);
  };
  const auto kept = std::find_if(rounds_.rbegin(), rounds_.rend(), is_too_old).base();
  if (kept != rounds_.begin()) {
    before_ = std::prev(kept)->totals;
    rounds_.erase(rounds_.begin(), kept);
  }
}

void Window::forget_state() {
  horizon_ = before_.newest_time - std::min(before_.newest_time, kLatestRecordNs);
  for (const std::deque<Round>* const rounds : {&rounds_, &unmatched_}) {
    for (const Round& round : *rounds) {
      horizon_ = std::min(horizon_, round.oldest_sample);
    }
  }
  tasks_.forget_before(horizon_);
  // The recorder tells of a page again within one length, and of an object within two.
  std::erase_if(pages_, [&](const auto& page) { return page.time + length_ns_ < horizon_; });
  heap_.forget_ended_before(horizon_, 2 * length_ns_);
  std::erase_if(unsampled_, [&](const Unsampled& entry) {
    return entry.noted_at < before_.elapsed && has_vanished(entry.process.pid);
  });
}

Window::Span Window::write(perfdata::Writer& writer) const {
  Pids pids;
  std::uint64_t oldest_sample = perfdata::kForever;
  for (const Round& round : rounds_) {
    pids.insert(round.pids.begin(), round.pids.end());
    oldest_sample = std::min(oldest_sample, round.oldest_sample);
  }
  // Whose samples a trace holds, and from when, is not known until it is decoded.
  if (trace_description_.size() != 0) {
    tasks_.add_all_pids(pids);
    oldest_sample = horizon_;
  }
  writer.write_records(trace_description_.bytes());
  tasks_.write(pids, writer);
  for (const Round& round : rounds_) {
    writer.write_records(round.records.bytes());
    for (const Trace& trace : round.traces) {
      writer.write_trace(trace.header, trace.bytes.bytes());
    }
  }
  write_notes(writer, pids, oldest_sample);
  write_totals(writer);
  const Duration end = (rounds_.empty() ? before_ : rounds_.back().totals).elapsed;
  return {std::max(before_.elapsed, end - length_), end};
}

void Window::write_notes(perfdata::Writer& writer, const Pids& pids, std::uint64_t since) const {
  const std::vector<perfdata::PageFacts> pages(pages_.begin(), pages_.end());
  writer.write_pages(pages);

  perfdata::HeapNotes heap = heap_.notes_of(pids, since);
  heap.summary.agent_samples =
      (rounds_.empty() ? before_ : rounds_.back().totals).agent_samples - before_.agent_samples;
  if (rounds_.empty() || is_matched(rounds_.back())) {
    heap.summary.matched_until = perfdata::kForever;
  }
  writer.write_heap(heap);

  ByteBuffer probe;
  if (level_times_) {
    perfdata::encode_level_times(probe, *level_times_);
  }
  for (const Unsampled& entry : unsampled_) {
    perfdata::encode_unsampled_process(probe, entry.process);
  }
  writer.write_records(probe.bytes());
}

// What the command used and how it ended is known only for the whole run, so it is left out.
void Window::write_totals(perfdata::Writer& writer) const {
  const Totals& after = rounds_.empty() ? before_ : rounds_.back().totals;
  writer.write_counts(
      {.filtered = after.counts.filtered - before_.counts.filtered,
       .no_address = counts_since(after.counts.no_address, before_.counts.no_address),
       .ended = read_clocks(),
       .page_trial = after.counts.page_trial});
  if (after.bursts != before_.bursts) {
    ByteBuffer bursts;
    perfdata::encode_burst_counts(bursts, bursts_since(after.bursts, before_.bursts));
    writer.write_records(bursts.bytes());
  }
}

}  // namespace memprof::capture
