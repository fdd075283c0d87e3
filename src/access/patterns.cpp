#include "memprof/access/patterns.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <set>
#include <tuple>

#include "memprof/base/memo.h"
#include "memprof/base/ratio.h"

namespace memprof::access {
namespace {

using abi::LineUse;

constexpr std::size_t kMostBursts = 4096;
constexpr std::size_t kMostLinesOfBurst = 64;
constexpr std::size_t kFetchesAround = 64;
// A cached line that no burst has met yet looks like a fetch, once.
constexpr std::size_t kFewestFetches = 4;

// A burst does not see the prefetches of its first lines, which came before it.
constexpr double kLeastPrefetched = 0.15;
// It takes three lines of a chain to see that one is steered, and two to see that it feeds itself.
constexpr double kLeastSteered = 0.3;

// An unrolled loop steps over the lines that its other instructions take.
constexpr std::uint64_t kLongestUnrolledStep = 512;
constexpr double kNearlyWholeLine = 56;

// Nothing shows where the address of a burst's first line came from, or of any that only a scan's
// lines precede.
bool could_show_source(const Fetch& fetch) {
  return std::any_of(fetch.burst->lines.data(), fetch.use,
                     [](const LineUse& earlier) { return !earlier.has(LineUse::kInScan); });
}

}  // namespace

std::string_view pattern_name(Pattern pattern) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"", "sequential", "strided", "random", "chase"});
  return kNames.at(static_cast<std::size_t>(pattern));
}

FetchSummary summarize(std::span<const Fetch> fetches) {
  if (fetches.size() < kFewestFetches) {
    return {};
  }
  const auto share_with = [&](std::uint8_t flag) {
    const auto count =
        std::ranges::count_if(fetches, [&](const Fetch& fetch) { return fetch.use->has(flag); });
    return ratio_of(static_cast<std::uint64_t>(count), fetches.size());
  };
  std::vector<std::uint64_t> strides;
  std::uint64_t whole = 0;
  std::uint64_t bytes = 0;
  std::uint64_t judged = 0;
  std::uint64_t dependent = 0;
  std::uint64_t self_fed = 0;
  for (const Fetch& fetch : fetches) {
    const LineUse& use = *fetch.use;
    if (use.has(LineUse::kInScan)) {
      strides.push_back(static_cast<std::uint64_t>(std::llabs(use.step)));
    }
    if (use.has(LineUse::kWhole)) {
      ++whole;
      bytes += static_cast<std::uint64_t>(std::popcount(use.used_bytes));
    }
    judged += could_show_source(fetch) ? 1U : 0U;
    dependent += use.depth != 0 ? 1U : 0U;
    self_fed += use.has(LineUse::kFeedsItself) ? 1U : 0U;
  }
  FetchSummary summary{.used_bytes = ratio_of(bytes, whole),
                       .dependent = ratio_of(dependent, std::max(judged, dependent)),
                       .self_fed = ratio_of(self_fed, std::max(judged, self_fed)),
                       .is_binary_search = share_with(LineUse::kHalvesStep) > 0.5,
                       .is_hashed = share_with(LineUse::kHashed) > 0.5,
                       .is_steered = share_with(LineUse::kSteered) >
                                     kLeastSteered * share_with(LineUse::kFeedsItself),
                       .is_prefetched = share_with(LineUse::kPrefetched) > kLeastPrefetched};
  if (2 * strides.size() > fetches.size()) {
    const auto middle = strides.begin() + static_cast<std::ptrdiff_t>(strides.size() / 2);
    std::ranges::nth_element(strides, middle);
    summary.stride = *middle;
    const bool is_unrolled =
        summary.stride <= kLongestUnrolledStep && summary.used_bytes >= kNearlyWholeLine;
    summary.pattern = summary.stride <= kFetchedLineBytes || is_unrolled ? Pattern::kSequential
                                                                         : Pattern::kStrided;
  } else if (2 * dependent > judged || summary.is_binary_search) {
    summary.pattern = Pattern::kChase;
  } else if (judged != 0) {
    summary.pattern = Pattern::kRandom;
  }
  return summary;
}

void AccessPatterns::keep_sample() {
  if (bursts_.size() > kMostBursts) {
    std::ranges::nth_element(bursts_, bursts_.begin() + kMostBursts, {}, [](const auto& burst) {
      return std::tuple(mix(mix(burst.time) >> 7 ^ burst.tid), burst.time);
    });
    bursts_.resize(kMostBursts);
  }
}

void AccessPatterns::add(perfdata::BurstLines burst) {
  burst.lines.resize(std::min(burst.lines.size(), kMostLinesOfBurst));
  bursts_.push_back(std::move(burst));
  if (bursts_.size() >= 2 * kMostBursts) {
    keep_sample();
  }
}

void AccessPatterns::finish() {
  keep_sample();
  std::ranges::sort(bursts_, {}, [](const auto& burst) { return std::tie(burst.time, burst.tid); });
  for (const perfdata::BurstLines& burst : bursts_) {
    for (const LineUse& use : burst.lines) {
      by_instruction_[{burst.pid, use.ip}].push_back({&burst, &use});
    }
  }
  unlink_from_scans();
}

// A short burst may end before it can tell that a long loop scans its array of indexes. What they
// lead to then seems to wait for a miss, but longer bursts know better.
void AccessPatterns::unlink_from_scans() {
  constexpr std::ptrdiff_t kFetchesPerScanned = 4;
  std::set<std::pair<std::uint32_t, std::uint64_t>> scanners;
  for (const auto& [instruction, fetches] : by_instruction_) {
    const auto scanned = std::ranges::count_if(
        fetches, [](const Fetch& fetch) { return fetch.use->has(LineUse::kInScan); });
    // A burst that ran it only once has no say.
    const auto stepped =
        std::ranges::count_if(fetches, [](const Fetch& fetch) { return fetch.use->step != 0; });
    if (scanned != 0 && kFetchesPerScanned * scanned >= stepped) {
      scanners.insert(instruction);
    }
  }
  for (perfdata::BurstLines& burst : bursts_) {
    for (std::size_t index = 1; index < burst.lines.size(); ++index) {
      const LineUse& before = burst.lines[index - 1];
      LineUse& use = burst.lines[index];
      if (use.depth == 1 && before.depth == 0 && before.ip != use.ip &&
          !before.has(LineUse::kInScan) && scanners.contains({burst.pid, before.ip})) {
        use.depth = 0;
      }
    }
  }
}

std::span<const Fetch> AccessPatterns::fetches_of(const Access& access) const {
  const auto found = by_instruction_.find({access.pid, access.ip});
  return found != by_instruction_.end() ? std::span(found->second) : std::span<const Fetch>();
}

FetchSummary AccessPatterns::around(const Access& access) const {
  const std::span<const Fetch> all = fetches_of(access);
  const std::size_t count = std::min(all.size(), kFetchesAround);
  const auto next = static_cast<std::size_t>(
      std::ranges::lower_bound(all, access.data_clock, {},
                               [](const Fetch& fetch) { return fetch.burst->time; }) -
      all.begin());
  return summarize(
      all.subspan(std::min(next - std::min(next, count / 2), all.size() - count), count));
}

}  // namespace memprof::access
