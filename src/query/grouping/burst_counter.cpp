#include "grouping/burst_counter.h"

namespace memprof::query {

BurstCounter::BurstCounter(std::size_t key_words, std::uint8_t enough)
    : key_words_(key_words), enough_(enough), bursts_(key_words + kBurstWords) {}

void BurstCounter::add(const GroupTable& rows, GroupTable::Key key, const access::Access& sample) {
  const unsigned timed = sample.weight != 0 ? 1 : 0;
  kept_.resize(rows.size());
  std::uint8_t& kept = kept_[*rows.find(key)][timed];
  if (kept == enough_) {
    return;
  }
  key_.assign(key.begin(), key.end());
  key_.insert(key_.end(), {sample.time, std::uint64_t{sample.tid} << 1 | timed});
  if (!bursts_.find(key_)) {
    bursts_.add(key_, {&sample, 1}, {&sample.amount, 1});
    ++kept;
  }
}

std::vector<std::uint8_t> BurstCounter::counts(const GroupTable& rows) const {
  std::vector<std::uint8_t> counts(rows.size());
  for (std::uint32_t entry = 0; entry < bursts_.size(); ++entry) {
    const GroupTable::Key key = bursts_.key(entry);
    const std::uint32_t row = *rows.find(key.first(key_words_));
    const bool timed = (key.back() & 1) != 0;
    if (timed == (rows.totals(row).weight != 0) && counts[row] < enough_) {
      ++counts[row];
    }
  }
  return counts;
}

}  // namespace memprof::query
