#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "memprof/timeline/overlay.h"

namespace memprof::c2c {

// The moments at which each thread was sampled. One worker fills each.
class SampledMoments {
 public:
  void add(std::uint32_t tid, std::uint64_t time);
  void merge(SampledMoments other);

 private:
  friend class Activity;

  // A bit for each of 64 consecutive moments.
  struct Word {
    std::uint32_t tid = 0;
    std::uint64_t index = 0;
    std::uint64_t bits = 0;
  };

  std::vector<Word> open_ = std::vector<Word>(1024);  // the latest of each thread, by its low bits
  std::vector<Word> closed_;
};

// When each thread was running, as far as its samples on any data show. Threads may share it.
class Activity {
 public:
  Activity() = default;
  explicit Activity(SampledMoments moments);

  // It has samples on both sides of `time`, and no further apart than is usual for it.
  bool was_running(std::uint32_t tid, std::uint64_t time) const;
  // For how long it ran on end, around one of its samples.
  std::uint64_t length_of_turn(std::uint32_t tid, std::uint64_t time) const;
  bool runs_after(std::uint32_t tid, std::uint64_t time) const;
  std::size_t thread_count() const { return stretches_.size(); }

 private:
  const timeline::Range* stretch_at(std::uint32_t tid, std::uint64_t moment) const;
  void add_thread(std::span<const SampledMoments::Word> words);

  std::unordered_map<std::uint32_t, std::vector<timeline::Range>> stretches_;  // of moments
};

}  // namespace memprof::c2c
