#include "memprof/heap/matcher.h"

#include <algorithm>
#include <functional>
#include <unordered_set>
#include <utility>

#include "live_heaps.h"
#include "memprof/base/bytes.h"

namespace memprof::heap {
namespace {

using channel::HeapHead;
using channel::HeapKind;
using channel::kHeapHeadWords;

constexpr std::uint64_t kNever = UINT64_MAX;
// Under a millisecond of work.
constexpr std::uint64_t kRecordsPerPass = 2048;
constexpr std::size_t kChunkOverheadBytes = 64;

HeapHead head_at(const std::uint64_t* words) {
  return load<HeapHead>(reinterpret_cast<const std::byte*>(words));
}

LogRecord record_at(const std::uint64_t* words) {
  const HeapHead head = head_at(words);
  return {head, {words + kHeapHeadWords, words + channel::heap_record_words(head)}};
}

std::size_t bytes_of_chunk(const std::vector<std::uint64_t>& chunk) {
  return chunk.size() * sizeof(std::uint64_t) + kChunkOverheadBytes;
}

bool is_newer(const SampledAddress& left, const SampledAddress& right) {
  return left.time > right.time;
}

}  // namespace

Matcher::Matcher(const MatcherOptions& options)
    : options_(options),
      heaps_(std::make_unique<LiveHeaps>(options.uncertainty_ns, options.forget_after_ns)) {}

Matcher::~Matcher() = default;

void Matcher::add_sample(const SampledAddress& sample) {
  newest_sample_ = std::max(newest_sample_, sample.time);
  samples_.push_back(sample);
  std::ranges::push_heap(samples_, is_newer);
}

void Matcher::end_program(std::uint32_t pid, std::uint64_t time) {
  interruptions_.emplace(time, Interruption{.pid = pid});
}

void Matcher::add_records(std::size_t ring, std::vector<std::uint64_t> words, const LogClock& now) {
  std::size_t at = 0;
  while (words.size() - at >= kHeapHeadWords) {
    const HeapHead head = head_at(&words[at]);
    const std::size_t length = channel::heap_record_words(head);
    if (length == 0 || length > words.size() - at) {
      break;
    }
    words[at + 1] =
        std::min(head.kind == HeapKind::kSighted ? head.time : now.to_time(head.time), now.time);
    if (channel::ends_with_time(head.kind)) {
      words[at + length - 1] = std::min(now.to_time(words[at + length - 1]), words[at + 1]);
    }
    count(record_at(&words[at]));
    at += length;
  }
  if (at != words.size()) {
    note_damage(ring);
  } else if (!words.empty()) {
    queues_.resize(std::max(queues_.size(), ring + 1));
    if (queues_[ring].chunks.empty()) {
      busy_rings_.push_back(ring);
    }
    backlog_bytes_ += bytes_of_chunk(words);
    queues_[ring].chunks.push_back(std::move(words));
  }
}

void Matcher::count(const LogRecord& record) {
  const auto& [head, words] = record;
  if (head.kind == HeapKind::kAllocate || head.kind == HeapKind::kAllocateArray) {
    ++allocations_;
  } else if (head.kind == HeapKind::kUnlogged) {
    skipped_ += words[0];
    allocations_ += words[1];
  }
}

void Matcher::note_damage(std::size_t ring) {
  ++damaged_;
  if (ring < queues_.size() && !queues_[ring].chunks.empty()) {
    backlog_bytes_ += kChunkOverheadBytes;
    queues_[ring].chunks.emplace_back();
  } else {
    heaps_->forget_stacks(ring);
  }
}

// Whatever led to a record from before the pass began was published before that, and so has been
// read. A loss that is new came after the last pass began, or that pass would have seen it.
bool Matcher::end_pass(const LogPass& pass) {
  dropped_by_agents_ = pass.dropped_records;
  if (const std::uint64_t losses = dropped_by_agents_ + damaged_; losses != losses_seen_) {
    losses_seen_ = losses;
    interruptions_.emplace(complete_until_, Interruption{.distrust_through = pass.ended});
  }
  complete_until_ = pass.began;
  while (backlog_bytes_ > options_.most_backlog_bytes && position_ < complete_until_) {
    advance_to(std::min(complete_until_, std::max(position_ + 1, end_of_oldest_chunk())));
  }
  const std::uint64_t sampled = newest_sample_ - std::min(newest_sample_, options_.lateness_ns);
  return !advance_to(std::min(complete_until_, sampled), kRecordsPerPass);
}

void Matcher::finish() {
  advance_to(kNever - 1);
  heaps_->finish(skipped_ != 0);
  position_ = kNever;
}

std::uint64_t Matcher::end_of_oldest_chunk() const {
  std::uint64_t earliest = kNever;
  for (const std::size_t ring : busy_rings_) {
    const auto& chunks = queues_[ring].chunks;
    if (chunks.size() > 1 && !chunks[1].empty()) {
      earliest = std::min(earliest, head_at(chunks[1].data()).time);
    }
  }
  return earliest;
}

bool Matcher::advance_to(std::uint64_t time, std::uint64_t most_records) {
  time = std::max(position_, time);
  records_left_ = most_records;
  while (true) {
    const std::uint64_t sample = samples_.empty() ? kNever : samples_.front().time;
    const std::uint64_t other = interruptions_.empty() ? kNever : interruptions_.begin()->first;
    const std::uint64_t stop = std::min({time, sample, other});
    if (!replay_until(stop)) {
      return false;
    }
    position_ = std::max(position_, stop);
    if (std::min(sample, other) > time) {
      return true;
    }
    if (sample <= other) {
      std::ranges::pop_heap(samples_, is_newer);
      heaps_->match(samples_.back());
      samples_.pop_back();
    } else {
      const Interruption next = interruptions_.extract(interruptions_.begin()).mapped();
      if (next.distrust_through != 0) {
        heaps_->distrust(other, next.distrust_through);
      } else {
        heaps_->end_program(next.pid, other);
      }
    }
  }
}

bool Matcher::replay_until(std::uint64_t time) {
  using Turn = std::pair<std::uint64_t, std::size_t>;
  std::vector<Turn> turns;  // a heap, with the oldest record on top
  for (const std::size_t ring : busy_rings_) {
    if (const std::uint64_t next = next_time(ring); next <= time) {
      turns.emplace_back(next, ring);
    }
  }
  std::ranges::make_heap(turns, std::greater());
  while (!turns.empty() && records_left_ != 0) {
    std::ranges::pop_heap(turns, std::greater());
    auto& [next, ring] = turns.back();
    replay_ring(ring, turns.size() > 1 ? turns.front().first : time, time);
    next = next_time(ring);
    if (next <= time) {
      std::ranges::push_heap(turns, std::greater());
    } else {
      turns.pop_back();
    }
  }
  std::erase_if(busy_rings_, [&](std::size_t ring) { return queues_[ring].chunks.empty(); });
  return turns.empty();
}

std::uint64_t Matcher::next_time(std::size_t ring) {
  Queue& queue = queues_[ring];
  while (!queue.chunks.empty() && queue.position == queue.chunks.front().size()) {
    if (queue.position == 0) {
      heaps_->forget_stacks(ring);
    }
    backlog_bytes_ -= bytes_of_chunk(queue.chunks.front());
    queue.chunks.pop_front();
    queue.position = 0;
  }
  return queue.chunks.empty() ? kNever : head_at(&queue.chunks.front()[queue.position]).time;
}

// Many objects are released by the very next call. If no sample comes in between, they concern
// neither the LiveHeaps nor the other rings.
void Matcher::replay_ring(std::size_t ring, std::uint64_t turn_ends, std::uint64_t next_look) {
  Queue& queue = queues_[ring];
  const std::uint64_t* const first = queue.chunks.front().data();
  const std::uint64_t* const end = first + queue.chunks.front().size();
  const std::uint64_t* at = first + queue.position;
  constexpr std::ptrdiff_t kWordsAhead = 24;
  const std::uint64_t* ahead = at;
  while (at != end && records_left_ != 0) {
    for (ahead = std::max(ahead, at); ahead != end && ahead - at < kWordsAhead;) {
      const LogRecord coming = record_at(ahead);
      if (coming.head.kind == HeapKind::kRelease) {
        heaps_->prefetch(coming);
      }
      ahead = std::to_address(coming.words.end());
    }
    const LogRecord record = record_at(at);
    const std::uint64_t* after = std::to_address(record.words.end());
    if (record.head.kind == HeapKind::kAllocate && after != end) {
      const HeapHead next = head_at(after);
      if (next.kind == HeapKind::kRelease && after[kHeapHeadWords] == record.words[0] &&
          next.pid == record.head.pid && next.time <= next_look) {
        heaps_->pass_over(ring, record);
        at = after + channel::heap_record_words(next);
        --records_left_;
        continue;
      }
    }
    if (record.head.time > turn_ends) {
      break;
    }
    heaps_->apply(ring, record);
    at = after;
    // A kForeseen stays with the record that it is about.
    records_left_ -= record.head.kind != HeapKind::kForeseen ? 1 : 0;
  }
  queue.position = static_cast<std::size_t>(at - first);
}

std::vector<std::uint32_t> Matcher::running_pids() const {
  std::unordered_set<std::uint32_t> ending;
  for (const auto& [time, interruption] : interruptions_) {
    ending.insert(interruption.pid);
  }
  std::vector<std::uint32_t> pids = heaps_->pids();
  std::erase_if(pids, [&](std::uint32_t pid) { return ending.contains(pid); });
  return pids;
}

perfdata::HeapNotes Matcher::take_notes() {
  perfdata::HeapNotes notes = heaps_->take_notes();
  notes.summary.tracked = true;
  notes.summary.allocations = allocations_ + skipped_;
  notes.summary.skipped_allocations = skipped_;
  notes.summary.dropped_records = dropped_by_agents_ + damaged_;
  notes.summary.matched_until =
      position_ == kNever ? kNever : position_ - std::min(position_, options_.uncertainty_ns);
  return notes;
}

}  // namespace memprof::heap
