#include "judging/screening.h"

namespace memprof::c2c {
namespace {

// There and back. One alone is a thread that follows another.
constexpr std::uint64_t kHandoversForSuspicion = 2;

constexpr HandoverRule kWithoutWrites{.needed_flags = 0};
constexpr HandoverRule kOnOneCpuToo{.allows_one_cpu = true};
constexpr HandoverRule kIfTheyWrite{.needed_flags = kWrites | kMayWrite};

}  // namespace

const Screening* Screener::screen(LineSamples samples) {
  bool has_rival = false;
  std::uint8_t flags = 0;
  std::uint64_t snoops = 0;
  for (const LineSample& sample : samples) {
    has_rival |= sample.tid != samples.front().tid;
    flags |= sample.flags;
    snoops += sample.has(kSnooped) ? 1U : 0U;
  }
  if (!has_rival && snoops == 0) {
    return nullptr;
  }
  screen_by_seen_writes(samples, snoops, has_rival && (flags & kWrites) != 0);
  const Doubt doubt = screening_.doubt;
  const bool lacks_writes =
      doubt == Doubt::kNoWriter || doubt == Doubt::kInTurns || doubt == Doubt::kFewSamples;
  if (lacks_writes && summary_.lack == Lack::kNothing && (flags & kMayWrite) != 0 &&
      count_handovers(samples, summary_.activity, kIfTheyWrite) >= kHandoversForVerdict) {
    find_episodes(samples, Doubt::kConditionalStore, kIfTheyWrite);
  }
  return &screening_;
}

void Screener::screen_by_seen_writes(LineSamples samples, std::uint64_t snoops,
                                     bool has_rival_writer) {
  const auto has_handovers = [&](const HandoverRule& rule, std::uint64_t enough) {
    return samples.size() > enough &&
           count_handovers(samples, summary_.activity, rule, enough) == enough;
  };
  if (summary_.lack == Lack::kStores) {
    const bool is_suspect = snoops != 0 || has_handovers(kWithoutWrites, kHandoversForSuspicion);
    take_all_times(samples, is_suspect ? Doubt::kNoStores : Doubt::kInTurns);
    return;
  }
  if (!has_rival_writer || summary_.lack == Lack::kTimes) {
    take_all_times(samples, has_rival_writer ? Doubt::kNoTimes : Doubt::kNoWriter);
    return;
  }
  const std::uint64_t at_once = screening_.handovers = find_episodes(samples, Doubt::kNone, {});
  if (at_once >= kHandoversForVerdict) {
    return;
  }
  if (has_handovers(kOnOneCpuToo, at_once + kHandoversForVerdict)) {
    find_episodes(samples, Doubt::kOneCpu, kOnOneCpuToo);
  } else if (at_once >= kHandoversForSuspicion) {
    screening_.doubt = Doubt::kFewSamples;
  } else {
    // A line that is merely handed on is fetched once.
    take_all_times(samples, snoops > 1 ? Doubt::kNoWriter : Doubt::kInTurns);
  }
}

std::uint64_t Screener::find_episodes(LineSamples samples, Doubt doubt, const HandoverRule& rule) {
  screening_.doubt = doubt;
  screening_.rule = rule;
  return finder_.find(samples, summary_.activity, rule, screening_.episodes);
}

void Screener::take_all_times(LineSamples samples, Doubt doubt) {
  screening_.doubt = doubt;
  screening_.rule = {};
  screening_.handovers = 0;
  screening_.episodes.cores.assign(1, {samples.front().time, samples.back().time});
  screening_.episodes.whole = screening_.episodes.cores;
}

}  // namespace memprof::c2c
