#include "collecting/activity.h"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

namespace memprof::c2c {
namespace {

using SlotWords = std::span<const SampledSlots::SlotWord>;

// In slots. A scheduler does not take a CPU away for less than the first (1 ms), and nothing
// shows that a thread ran through more than the second (270 ms).
constexpr std::uint64_t kShortestPause = 8;
constexpr std::uint64_t kLongestGap = 2048;

// The words ascend, and neighbours may have the same index.
template <typename Visit>
void for_each_slot(SlotWords words, Visit visit) {
  std::uint64_t bits = 0;
  for (const SampledSlots::SlotWord& word : words) {
    bits |= word.bits;
    if (&word != &words.back() && (&word)[1].index == word.index) {
      continue;
    }
    for (; bits != 0; bits &= bits - 1) {
      visit(word.index * 64 + static_cast<unsigned>(std::countr_zero(bits)));
    }
  }
}

// Sampling rates differ from backend to backend, and with hardware from thread to thread, so this
// goes by the thread's median gap.
std::uint64_t longest_gap_while_running(SlotWords words) {
  std::array<std::uint64_t, kLongestGap + 1> gaps_by_length{};
  std::uint64_t slots = 0;
  std::uint64_t last = 0;
  for_each_slot(words, [&](std::uint64_t slot) {
    gaps_by_length[std::min(slot - last, kLongestGap)] += slots++ != 0 ? 1U : 0U;
    last = slot;
  });
  std::uint64_t median = 0;
  for (std::uint64_t gaps = 0; gaps < slots / 2; gaps += gaps_by_length[median]) {
    ++median;
  }
  return std::clamp(median * 5 / 2, kShortestPause, kLongestGap);
}

}  // namespace

Activity::Activity(SampledSlots sampled) {
  using SlotWord = SampledSlots::SlotWord;
  std::erase_if(sampled.words_, [](const SlotWord& word) { return word.bits == 0; });
  std::ranges::sort(sampled.words_, {},
                    [](const SlotWord& word) { return std::tie(word.tid, word.index); });
  for (SlotWords rest = sampled.words_; !rest.empty(); ++thread_count_) {
    const SlotWords words = std::ranges::equal_range(rest, rest.front().tid, {}, &SlotWord::tid);
    rest = rest.subspan(words.size());
    const std::uint64_t longest = longest_gap_while_running(words);
    const std::size_t first = turns_.size();
    for_each_slot(words, [&](std::uint64_t slot) {
      if (turns_.size() != first && slot - turns_.back().last <= longest) {
        turns_.back().last = slot;
      } else {
        turns_.push_back({slot, slot});
      }
    });
    places_by_tid_.get(words.front().tid,
                       [&] { return timeline::Range{first, turns_.size() - 1}; });
  }
}

const timeline::Range* Activity::turn_at(std::uint32_t tid, std::uint64_t slot) const {
  const timeline::Range* const places = places_by_tid_.find(tid);
  if (places == nullptr) {
    return nullptr;
  }
  // The search leaves out the last turn, and so ends on it if no other will do.
  const timeline::Range* const turn = std::ranges::lower_bound(
      &turns_[places->first], &turns_[places->last], slot, {}, &timeline::Range::last);
  return turn->contains(slot) ? turn : nullptr;
}

bool Activity::was_running(std::uint32_t tid, std::uint64_t time) const {
  const std::uint64_t slot = time >> kSlotBits;
  const timeline::Range* const turn = turn_at(tid, slot);
  // In its first or last slot it may have been waiting, but a short turn has little else.
  return turn != nullptr &&
         (turn->last - turn->first < kShortestPause || (slot != turn->first && slot != turn->last));
}

std::uint64_t Activity::length_of_turn(std::uint32_t tid, std::uint64_t time) const {
  const timeline::Range* const turn = turn_at(tid, time >> kSlotBits);
  return turn != nullptr ? (turn->last - turn->first) << kSlotBits : 0;
}

bool Activity::runs_after(std::uint32_t tid, std::uint64_t time) const {
  const timeline::Range* const places = places_by_tid_.find(tid);
  return places != nullptr && turns_[places->last].last > time >> kSlotBits;
}

}  // namespace memprof::c2c
