#pragma once

#include <cstdint>
#include <map>
#include <utility>

namespace memprof::c2c {

// Which instructions each thread's ticks fell on. That shows which way a branch went.
class TickPlaces {
 public:
  void add(std::uint32_t tid, std::uint64_t ip) { ++ticks_[{tid, ip}]; }

  void merge(const TickPlaces& other) {
    for (const auto& [place, count] : other.ticks_) {
      ticks_[place] += count;
    }
  }

  // From the instruction at `first` to that at `last`, inclusive.
  std::uint64_t count(std::uint32_t tid, std::uint64_t first, std::uint64_t last) const {
    std::uint64_t sum = 0;
    for (auto at = ticks_.lower_bound({tid, first});
         at != ticks_.end() && at->first <= std::pair(tid, last); ++at) {
      sum += at->second;
    }
    return sum;
  }

 private:
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint64_t> ticks_;
};

}  // namespace memprof::c2c
