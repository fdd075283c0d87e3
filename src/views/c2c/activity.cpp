#include "activity.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace memprof::c2c {
namespace {

constexpr int kMomentBits = 17;  // 131 µs
// In moments. A scheduler does not take a CPU away for less than the first (1 ms), and nothing
// shows that a thread ran through more than the second (270 ms).
constexpr std::uint64_t kShortestPause = 8;
constexpr std::uint64_t kLongestGap = 2048;

template <typename Words, typename Visit>
void for_each_moment(const Words& words, Visit visit) {
  for (const auto& word : words) {
    for (std::uint64_t bits = word.bits; bits != 0; bits &= bits - 1) {
      visit(word.index * 64 + static_cast<unsigned>(std::countr_zero(bits)));
    }
  }
}

// Sampling rates differ from backend to backend, and with hardware from thread to thread.
template <typename Words>
std::uint64_t longest_gap_while_running(const Words& words) {
  std::vector<std::uint16_t> gaps;
  std::uint64_t last = 0;
  for_each_moment(words, [&](std::uint64_t moment) {
    gaps.push_back(static_cast<std::uint16_t>(std::min(moment - last, kLongestGap)));
    last = moment;
  });
  // The first is no gap.
  const auto middle = gaps.begin() + static_cast<std::ptrdiff_t>(gaps.size() / 2);
  if (gaps.size() > 1) {
    std::nth_element(gaps.begin() + 1, middle, gaps.end());
  }
  return std::clamp(std::uint64_t{*middle} * 5 / 2, kShortestPause, kLongestGap);
}

}  // namespace

void SampledMoments::add(std::uint32_t tid, std::uint64_t time) {
  const std::uint64_t moment = time >> kMomentBits;
  Word& word = open_[tid % open_.size()];
  if (word.tid != tid || word.index != moment / 64) {
    if (word.bits != 0) {
      closed_.push_back(word);
    }
    word = {tid, moment / 64};
  }
  word.bits |= std::uint64_t{1} << moment % 64;
}

void SampledMoments::merge(SampledMoments other) {
  closed_.insert(closed_.end(), other.closed_.begin(), other.closed_.end());
  std::ranges::copy_if(other.open_, std::back_inserter(closed_),
                       [](const Word& word) { return word.bits != 0; });
}

Activity::Activity(SampledMoments moments) {
  using Word = SampledMoments::Word;
  std::vector<Word>& words = moments.closed_;
  std::ranges::copy_if(moments.open_, std::back_inserter(words),
                       [](const Word& word) { return word.bits != 0; });
  std::ranges::sort(words, {}, [](const Word& word) { return std::tie(word.tid, word.index); });
  std::vector<Word> of_thread;
  for (const Word& word : words) {
    if (!of_thread.empty() && of_thread.back().tid != word.tid) {
      add_thread(of_thread);
      of_thread.clear();
    }
    if (!of_thread.empty() && of_thread.back().index == word.index) {
      of_thread.back().bits |= word.bits;
    } else {
      of_thread.push_back(word);
    }
  }
  if (!of_thread.empty()) {
    add_thread(of_thread);
  }
}

void Activity::add_thread(std::span<const SampledMoments::Word> words) {
  const std::uint64_t longest = longest_gap_while_running(words);
  std::vector<timeline::Range>& stretches = stretches_[words.front().tid];
  for_each_moment(words, [&](std::uint64_t moment) {
    if (!stretches.empty() && moment - stretches.back().last <= longest) {
      stretches.back().last = moment;
    } else {
      stretches.push_back({moment, moment});
    }
  });
  stretches.shrink_to_fit();
}

const timeline::Range* Activity::stretch_at(std::uint32_t tid, std::uint64_t moment) const {
  const auto thread = stretches_.find(tid);
  if (thread == stretches_.end()) {
    return nullptr;
  }
  const auto stretch = std::ranges::lower_bound(thread->second, moment, {}, &timeline::Range::last);
  return stretch != thread->second.end() && stretch->first <= moment ? &*stretch : nullptr;
}

bool Activity::was_running(std::uint32_t tid, std::uint64_t time) const {
  const std::uint64_t moment = time >> kMomentBits;
  const timeline::Range* const stretch = stretch_at(tid, moment);
  // In its first or last moment it may have been waiting, but a short stretch has little else.
  return stretch != nullptr && (stretch->last - stretch->first < kShortestPause ||
                                (moment != stretch->first && moment != stretch->last));
}

std::uint64_t Activity::length_of_turn(std::uint32_t tid, std::uint64_t time) const {
  const timeline::Range* const stretch = stretch_at(tid, time >> kMomentBits);
  return stretch != nullptr ? (stretch->last - stretch->first) << kMomentBits : 0;
}

bool Activity::runs_after(std::uint32_t tid, std::uint64_t time) const {
  const auto thread = stretches_.find(tid);
  return thread != stretches_.end() && thread->second.back().last > time >> kMomentBits;
}

}  // namespace memprof::c2c
