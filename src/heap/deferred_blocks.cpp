#include "deferred_blocks.h"

#include <algorithm>
#include <iterator>

namespace memprof::heap {

void DeferredBlocks::define(std::uint16_t number, const BlockKind& kind) {
  kinds_.resize(std::max<std::size_t>(kinds_.size(), std::size_t{number} + 1));
  kinds_[number] = kind;
}

void DeferredBlocks::add(const Sighting& sighting, bool is_first) {
  constexpr std::size_t kMostUnmatched = 1 << 16;
  if (is_first) {
    written_.erase(sighting.start);
  }
  if (sighting.kind < kinds_.size()) {
    unmatched_.push_back(sighting);
  }
  if (unmatched_.size() > kMostUnmatched) {
    unmatched_.pop_front();
  }
}

std::optional<DeferredBlocks::Sighting> DeferredBlocks::find(std::uint64_t address,
                                                             std::uint64_t time) {
  while (!unmatched_.empty() && unmatched_.front().time < time) {
    unmatched_.pop_front();
  }
  for (auto next = unmatched_.begin(); next != unmatched_.end() && next->time <= time; ++next) {
    if (next->time == time && address - next->start < kinds_[next->kind].size) {
      return *next;
    }
  }
  return std::nullopt;
}

std::uint64_t DeferredBlocks::index_in_file(const Sighting& sighting, std::uint64_t next_index) {
  const auto known = written_.find(sighting.start);
  if (known != written_.end() && known->second.kind == sighting.kind) {
    known.value().object.last_hit = sighting.time;
    return known->second.object.index;
  }
  written_[sighting.start] = {{next_index, sighting.time}, sighting.kind};
  return next_index;
}

void DeferredBlocks::forget_lives_before(std::uint64_t time) {
  for (auto entry = written_.begin(); entry != written_.end();) {
    entry = entry->second.object.last_hit < time ? written_.erase(entry) : std::next(entry);
  }
}

}  // namespace memprof::heap
