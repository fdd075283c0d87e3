#include "memprof/capture/round_sorter.h"

#include <algorithm>
#include <utility>

namespace memprof::capture {

void RoundSorter::add(std::uint64_t time, abi::RecordView record) {
  entries_.push_back({.time = time, .offset = held_.size(), .size = record.bytes().size()});
  held_.append(record.bytes());
  newest_ = std::max(newest_, time);
}

void RoundSorter::end_round(const Deliver& deliver) {
  deliver_until(std::exchange(newest_of_last_round_, newest_), deliver);
}

void RoundSorter::finish(const Deliver& deliver) { deliver_until(newest_, deliver); }

void RoundSorter::deliver_until(std::uint64_t time, const Deliver& deliver) {
  std::ranges::sort(entries_, {},
                    [](const Entry& entry) { return std::pair(entry.time, entry.offset); });
  spare_.clear();
  std::size_t kept = 0;
  for (const Entry entry : entries_) {
    const Bytes record = held_.bytes().subspan(entry.offset, entry.size);
    if (entry.time <= time) {
      deliver(entry.time, abi::RecordView(record));
    } else {
      entries_[kept++] = {.time = entry.time, .offset = spare_.size(), .size = entry.size};
      spare_.append(record);
    }
  }
  entries_.resize(kept);
  std::swap(held_, spare_);
}

}  // namespace memprof::capture
