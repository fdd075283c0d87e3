#include "stream/round_sorter.h"

#include <algorithm>
#include <utility>

namespace memprof::capture {

void RoundSorter::add(DecodedRecord record) {
  std::unique_ptr<Slot> slot;
  if (spare_.empty()) {
    slot = std::make_unique<Slot>(Slot{.record = std::move(record)});
  } else {
    slot = std::move(spare_.back());
    spare_.pop_back();
    slot->record = std::move(record);
    slot->bytes.clear();
  }
  slot->bytes.append(slot->record.raw.bytes());
  slot->record.relocate(slot->bytes.bytes());
  const std::uint64_t time = slot->record.id.time;
  newest_ = std::max(newest_, time);
  entries_.push_back({time, std::move(slot)});
}

void RoundSorter::end_round(const Deliver& deliver) {
  deliver_until(std::exchange(newest_of_last_round_, newest_), deliver);
}

void RoundSorter::finish(const Deliver& deliver) { deliver_until(newest_, deliver); }

void RoundSorter::deliver_until(std::uint64_t time, const Deliver& deliver) {
  std::ranges::stable_sort(entries_, {}, &Entry::time);
  const auto end = std::ranges::upper_bound(entries_, time, {}, &Entry::time);
  for (Entry& entry : std::span(entries_.begin(), end)) {
    deliver(entry.slot->record);
    spare_.push_back(std::move(entry.slot));
  }
  entries_.erase(entries_.begin(), end);
}

}  // namespace memprof::capture
