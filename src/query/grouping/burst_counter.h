#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/query/group_table.h"

namespace memprof::query {

// How many bursts each row of a GroupTable rests on. The samples of a burst are neighbours in one
// run of the program, so twenty of them are hardly better evidence than one. Only a row's first
// `enough` bursts are kept, so memory grows with rows and not with the recording.
class BurstCounter {
 public:
  BurstCounter(std::size_t key_words, std::uint8_t enough);

  // `rows` has just been given this sample, under this key.
  void add(const GroupTable& rows, GroupTable::Key key, const access::Access& sample);
  void merge(BurstCounter other) { bursts_.merge(std::move(other.bursts_)); }

  // For each of the merged `rows`, up to `enough`. If a row has latencies, only the bursts that
  // gave it one count.
  std::vector<std::uint8_t> counts(const GroupTable& rows) const;

 private:
  static constexpr std::size_t kBurstWords = 2;  // the time; the tid, and whether it has a latency

  std::size_t key_words_;
  std::uint8_t enough_;
  GroupTable bursts_;                              // a row's key, then a burst's
  std::vector<std::array<std::uint8_t, 2>> kept_;  // by row: without a latency, and with
  std::vector<std::uint64_t> key_;
};

}  // namespace memprof::query
