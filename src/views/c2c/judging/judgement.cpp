#include "judging/judgement.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace memprof::c2c {
namespace {

// A kind of sharing that has less than this of a line's handovers is not what makes it slow.
constexpr std::uint64_t kLeastTruePercent = 5;
constexpr std::uint64_t kLeastSharedBytePercent = 2;
constexpr std::uint64_t kHandoversForTrueSharing = 6;
// Of these, kLeastTruePercent is three.
constexpr std::uint64_t kHandoversForAbsence = 60;
// It takes this many bursts to say that one thread alone, or none, does something to an offset.
constexpr std::uint64_t kBurstsForAbsence = 8;
constexpr std::uint64_t kLeastBystanderPercent = 1;
constexpr std::uint64_t kMostRivalPercent = 5;
constexpr std::uint64_t kMostReadOnlyWritePercent = 1;
// Stores are sampled far less often than slow loads. An offset is taken to be only read if this
// many writes would have been seen, had it been written as often as the shared one.
constexpr std::uint64_t kWritesMissed = 3;
constexpr std::uint64_t kBurstsForEachWriter = 4;

using TimesByThread = std::unordered_map<std::uint32_t, timeline::Range>;

bool is_under(std::uint64_t part, std::uint64_t percent, std::uint64_t whole) {
  return part * 100 < percent * whole;
}

// Counts bursts of the samples that it is given, which come in order.
struct BurstCount {
  const LineSample* last = nullptr;
  std::uint64_t count = 0;

  bool add(const LineSample& sample) {
    const bool is_new = last == nullptr || !sample.is_in_burst_of(*last);
    last = &sample;
    count += is_new ? 1 : 0;
    return is_new;
  }
};

// Threads that follow each other on an offset, as those of a pool may, are no rivals.
std::uint64_t rival_bursts(const std::map<std::uint32_t, std::uint64_t>& bursts_by_thread,
                           std::uint32_t owner, const TimesByThread& presence) {
  const timeline::Range owned = presence.at(owner);
  std::uint64_t rivals = 0;
  for (const auto& [tid, bursts] : bursts_by_thread) {
    const timeline::Range times = presence.at(tid);
    rivals += tid != owner && times.first <= owned.last && owned.first <= times.last ? bursts : 0;
  }
  return rivals;
}

// The role is that which it has unless it is shared.
void describe_use(ByteUse& use, LineSamples samples, const TimesByThread& presence) {
  BurstCount bursts;
  BurstCount writes;
  std::map<std::uint32_t, std::uint64_t> bursts_by_thread;
  std::map<std::uint32_t, std::uint64_t> writes_by_thread;
  for (const LineSample& sample : samples) {
    if (!sample.covers(use.offset)) {
      continue;
    }
    if (bursts.add(sample)) {
      ++bursts_by_thread[sample.tid];
    }
    if (sample.has(kWrites) && writes.add(sample)) {
      use.writers.insert(sample.tid);
      ++writes_by_thread[sample.tid];
    }
  }
  use.bursts = bursts.count;
  use.write_bursts = writes.count;
  use.users = bursts_by_thread.size();
  use.owner = std::ranges::max_element(bursts_by_thread, {}, [](const auto& entry) {
                return entry.second;
              })->first;
  use.rival_write_bursts = rival_bursts(writes_by_thread, use.owner, presence);
  const bool is_private =
      is_under(rival_bursts(bursts_by_thread, use.owner, presence), kMostRivalPercent, use.bursts);
  const bool is_only_read =
      writes.count == 0 ||
      (!is_private && is_under(writes.count, kMostReadOnlyWritePercent, use.bursts));
  use.role = is_only_read ? OffsetRole::kReadOnly
             : is_private ? OffsetRole::kPrivate
                          : OffsetRole::kInTurns;
}

std::vector<ByteUse> find_uses_of_bytes(LineSamples samples, const Activity& activity,
                                        HandoverRule rule) {
  std::map<std::uint32_t, std::uint32_t> widths;
  TimesByThread presence;
  for (const LineSample& sample : samples) {
    std::uint32_t& width = widths[sample.offset];
    width = std::max<std::uint32_t>({width, sample.width, 1});
    presence.try_emplace(sample.tid, timeline::Range{sample.time}).first->second.last = sample.time;
  }
  std::vector<ByteUse> uses;
  for (const auto& [offset, width] : widths) {
    // Two accesses that overlap both cover the byte at which the later one starts.
    ByteUse& use = uses.emplace_back(ByteUse{offset, width});
    describe_use(use, samples, presence);
    rule.byte = offset;
    if (use.users > 1 && use.write_bursts != 0) {
      use.handovers = count_handovers(samples, activity, rule);
    }
  }
  return uses;
}

bool have_other_writers(const ByteUse& left, const ByteUse& right) {
  const auto knows_writers = [](const ByteUse& use) {
    return use.write_bursts >= kBurstsForEachWriter * use.writers.size();
  };
  return knows_writers(left) && knows_writers(right) &&
         std::ranges::none_of(left.writers,
                              [&](std::uint32_t tid) { return right.writers.contains(tid); });
}

bool overlap(const ByteUse& left, const ByteUse& right) {
  return left.offset < right.offset + right.width && right.offset < left.offset + left.width;
}

// Whether the line would move less if `use` were not beside `hottest`, which is truly shared.
// The data of a lock would not: who writes one needs the other.
bool seems_to_gain_from_parting(const ByteUse& use, const ByteUse& hottest,
                                std::span<const ByteUse> uses) {
  if (use.role == OffsetRole::kShared) {
    return !overlap(use, hottest) && have_other_writers(use, hottest);
  }
  if (std::ranges::any_of(uses, [&](const ByteUse& other) {
        return other.role == OffsetRole::kShared && overlap(use, other);
      })) {
    return false;
  }
  if (use.role == OffsetRole::kReadOnly) {
    const bool is_read_by_the_writer = use.users == 1 && hottest.writers == std::set{use.owner};
    return !is_read_by_the_writer;
  }
  return use.role == OffsetRole::kPrivate;
}

bool has_sure_role(const ByteUse& use, const ByteUse& hottest) {
  return use.bursts >= kBurstsForAbsence &&
         (use.role != OffsetRole::kReadOnly ||
          use.bursts * hottest.write_bursts >= kWritesMissed * hottest.bursts);
}

// There and back. One alone is a thread that follows another.
constexpr std::uint64_t kHandoversForSuspicion = 2;

constexpr HandoverRule kWithoutWrites{.needed_flags = 0};
constexpr HandoverRule kOnOneCpuToo{.allows_one_cpu = true};
constexpr HandoverRule kIfTheyWrite{.needed_flags = kWrites | kMayWrite};

}  // namespace

Judgement judge_line(LineSamples samples, const Activity& activity, const HandoverRule& rule,
                     const std::set<std::uint32_t>& lock_offsets) {
  Judgement judgement{.uses = find_uses_of_bytes(samples, activity, rule)};
  std::vector<ByteUse>& uses = judgement.uses;
  const std::uint64_t handovers = count_handovers(samples, activity, rule);
  BurstCount bursts;
  std::ranges::for_each(samples, [&](const LineSample& sample) { bursts.add(sample); });

  const auto is_shared = [&](const ByteUse& use) {
    return use.handovers != 0 && !is_under(use.handovers, kLeastSharedBytePercent, handovers);
  };
  // A mutex has a word that is only read, and cannot be moved.
  const auto matters = [&](const ByteUse& use) {
    return !is_under(use.bursts, kLeastBystanderPercent, bursts.count) &&
           (use.role != OffsetRole::kReadOnly || !lock_offsets.contains(use.offset));
  };
  std::uint64_t on_same_bytes = 0;
  std::uint64_t repeats = 0;  // each a chance to see two threads on one offset
  for (const ByteUse& use : uses) {
    on_same_bytes += use.handovers;
    repeats += use.bursts - 1;
  }
  if (handovers == 0) {
    return judgement;
  }
  if (is_under(on_same_bytes, kLeastTruePercent, handovers)) {
    // Where rivals write the same bytes, chance may be why none of a few handovers fell there.
    const bool may_be_true =
        handovers < kHandoversForAbsence && std::ranges::any_of(
                                                uses,
                                                [](const ByteUse& use) {
                                                  return use.role == OffsetRole::kInTurns &&
                                                         use.rival_write_bursts != 0;
                                                });
    judgement.verdict =
        repeats >= kBurstsForAbsence && !may_be_true ? Sharing::kFalse : Sharing::kUnknown;
    for (ByteUse& use : uses) {
      use.is_bystander = matters(use);
    }
    return judgement;
  }

  ByteUse& hottest = *std::ranges::max_element(uses, {}, &ByteUse::handovers);
  for (ByteUse& use : uses) {
    // A lock may be unfair, and samples follow time, so one thread can have nearly all those of the
    // data that it guards.
    const bool is_guarded = use.role == OffsetRole::kPrivate && use.writers == hottest.writers &&
                            use.rival_write_bursts >= kBurstsForEachWriter;
    use.role = is_shared(use) || is_guarded || &use == &hottest ? OffsetRole::kShared : use.role;
  }
  if (on_same_bytes >= kHandoversForTrueSharing) {
    for (ByteUse& use : uses) {
      const bool gains = matters(use) && seems_to_gain_from_parting(use, hottest, uses);
      use.is_bystander = gains && has_sure_role(use, hottest);
      use.may_be_bystander = gains && !use.is_bystander && use.role != OffsetRole::kShared &&
                             !lock_offsets.contains(use.offset);
    }
    // Two offsets with different writers take the line from each other alike.
    hottest.is_bystander = std::ranges::any_of(uses, [](const ByteUse& use) {
      return use.is_bystander && use.role == OffsetRole::kShared;
    });
    judgement.verdict =
        std::ranges::any_of(uses, &ByteUse::is_bystander) ? Sharing::kMixed : Sharing::kTrue;
  }
  return judgement;
}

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
