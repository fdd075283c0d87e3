#include "screening.h"

#include <algorithm>

namespace memprof::c2c {
namespace {

// There and back. One alone is a thread that follows another.
constexpr std::uint64_t kHandoversForSuspicion = 2;

Screening at_any_time(Doubt doubt, Touches touches) {
  const timeline::Range times{touches.front().time, touches.back().time};
  return {.doubt = doubt, .episodes = {{times}, {times}}};
}

std::optional<Screening> screen_by_seen_writes(Touches touches, const Census& census) {
  bool has_rival = false;
  bool has_writer = false;
  std::uint64_t snoops = 0;
  for (const Touch& touch : touches) {
    has_rival |= touch.tid != touches.front().tid;
    has_writer |= touch.has(kWrites);
    snoops += touch.has(kSnooped) ? 1U : 0U;
  }
  if (!has_rival && snoops == 0) {
    return std::nullopt;
  }
  const auto find = [&](const HandoverRule& rule) {
    return find_handovers(touches, census.activity, rule);
  };
  if (census.lack == Lack::kStores) {
    const bool is_suspect =
        snoops != 0 || find({.needed_flags = 0}).count >= kHandoversForSuspicion;
    return at_any_time(is_suspect ? Doubt::kNoStores : Doubt::kInTurns, touches);
  }
  if (!has_writer || !has_rival) {
    return at_any_time(Doubt::kNoWriter, touches);
  }
  if (census.lack == Lack::kTimes) {
    return at_any_time(Doubt::kNoTimes, touches);
  }

  Handovers at_once = find({});
  const std::uint64_t count = at_once.count;
  constexpr HandoverRule kOnOneCpuToo{.allows_one_cpu = true};
  if (count < kHandoversForVerdict && touches.size() > count + kHandoversForVerdict) {
    if (Handovers all = find(kOnOneCpuToo); all.count >= count + kHandoversForVerdict) {
      return Screening{Doubt::kOneCpu, kOnOneCpuToo, count, find_episodes(touches, std::move(all))};
    }
  }
  if (count >= kHandoversForSuspicion) {
    return Screening{count >= kHandoversForVerdict ? Doubt::kNone : Doubt::kFewSamples,
                     {},
                     count,
                     find_episodes(touches, std::move(at_once))};
  }
  // A line that is merely handed on is fetched once.
  return at_any_time(snoops > 1 ? Doubt::kNoWriter : Doubt::kInTurns, touches);
}

}  // namespace

std::optional<Screening> screen_line(Touches touches, const Census& census) {
  std::optional<Screening> screening = screen_by_seen_writes(touches, census);
  const bool lacks_writes =
      screening && (screening->doubt == Doubt::kNoWriter || screening->doubt == Doubt::kInTurns ||
                    screening->doubt == Doubt::kFewSamples);
  if (lacks_writes && census.lack == Lack::kNothing &&
      std::ranges::any_of(touches, [](const Touch& touch) { return touch.has(kMayWrite); })) {
    constexpr HandoverRule kIfTheyWrite{.needed_flags = kWrites | kMayWrite};
    if (Handovers possible = find_handovers(touches, census.activity, kIfTheyWrite);
        possible.count >= kHandoversForVerdict) {
      return Screening{Doubt::kConditionalStore, kIfTheyWrite, screening->handovers,
                       find_episodes(touches, std::move(possible))};
    }
  }
  return screening;
}

}  // namespace memprof::c2c
