#include "judgement.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace memprof::c2c {
namespace {

// A kind of sharing that has less than this of a line's handovers is not what makes it slow.
constexpr std::uint64_t kLeastTruePercent = 5;
constexpr std::uint64_t kLeastSharedPiecePercent = 2;
constexpr std::uint64_t kHandoversForTrueSharing = 6;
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

// Counts bursts of the touches that it is given, which come in order.
struct BurstCounter {
  const Touch* last = nullptr;
  std::uint64_t count = 0;

  bool add(const Touch& touch) {
    const bool is_new = last == nullptr || !touch.is_in_burst_of(*last);
    last = &touch;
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
void describe_use(Piece& piece, Touches touches, const TimesByThread& presence) {
  BurstCounter bursts;
  BurstCounter writes;
  std::map<std::uint32_t, std::uint64_t> bursts_by_thread;
  std::map<std::uint32_t, std::uint64_t> writes_by_thread;
  for (const Touch& touch : touches) {
    if (!touch.covers(piece.offset)) {
      continue;
    }
    if (bursts.add(touch)) {
      ++bursts_by_thread[touch.tid];
    }
    if (touch.has(kWrites) && writes.add(touch)) {
      piece.writers.insert(touch.tid);
      ++writes_by_thread[touch.tid];
    }
  }
  piece.bursts = bursts.count;
  piece.write_bursts = writes.count;
  piece.users = bursts_by_thread.size();
  piece.owner = std::ranges::max_element(bursts_by_thread, {}, [](const auto& entry) {
                  return entry.second;
                })->first;
  piece.rival_write_bursts = rival_bursts(writes_by_thread, piece.owner, presence);
  const bool is_private = is_under(rival_bursts(bursts_by_thread, piece.owner, presence),
                                   kMostRivalPercent, piece.bursts);
  const bool is_only_read =
      writes.count == 0 ||
      (!is_private && is_under(writes.count, kMostReadOnlyWritePercent, piece.bursts));
  piece.role = is_only_read ? Role::kReadOnly : is_private ? Role::kPrivate : Role::kInTurns;
}

std::vector<Piece> find_pieces(Touches touches, const Activity& activity, HandoverRule rule) {
  std::map<std::uint32_t, std::uint32_t> widths;
  TimesByThread presence;
  for (const Touch& touch : touches) {
    std::uint32_t& width = widths[touch.offset];
    width = std::max<std::uint32_t>({width, touch.width, 1});
    presence.try_emplace(touch.tid, timeline::Range{touch.time}).first->second.last = touch.time;
  }
  std::vector<Piece> pieces;
  for (const auto& [offset, width] : widths) {
    // Two accesses that overlap both cover the byte at which the later one starts.
    Piece& piece = pieces.emplace_back(Piece{offset, width});
    describe_use(piece, touches, presence);
    rule.byte = offset;
    if (piece.users > 1 && piece.write_bursts != 0) {
      piece.handovers = find_handovers(touches, activity, rule).count;
    }
  }
  return pieces;
}

bool have_other_writers(const Piece& left, const Piece& right) {
  const auto knows_writers = [](const Piece& piece) {
    return piece.write_bursts >= kBurstsForEachWriter * piece.writers.size();
  };
  return knows_writers(left) && knows_writers(right) &&
         std::ranges::none_of(left.writers,
                              [&](std::uint32_t tid) { return right.writers.contains(tid); });
}

bool overlap(const Piece& left, const Piece& right) {
  return left.offset < right.offset + right.width && right.offset < left.offset + left.width;
}

// Whether the line would move less if `piece` were not beside `hottest`, which is truly shared.
// The data of a lock would not: who writes one needs the other.
bool seems_to_gain_from_parting(const Piece& piece, const Piece& hottest,
                                std::span<const Piece> pieces) {
  if (piece.role == Role::kShared) {
    return !overlap(piece, hottest) && have_other_writers(piece, hottest);
  }
  if (std::ranges::any_of(pieces, [&](const Piece& other) {
        return other.role == Role::kShared && overlap(piece, other);
      })) {
    return false;
  }
  if (piece.role == Role::kReadOnly) {
    const bool is_read_by_the_writer = piece.users == 1 && hottest.writers == std::set{piece.owner};
    return !is_read_by_the_writer;
  }
  return piece.role == Role::kPrivate;
}

bool has_sure_role(const Piece& piece, const Piece& hottest) {
  return piece.bursts >= kBurstsForAbsence &&
         (piece.role != Role::kReadOnly ||
          piece.bursts * hottest.write_bursts >= kWritesMissed * hottest.bursts);
}

}  // namespace

Judgement judge_line(Touches touches, const Activity& activity, const HandoverRule& rule,
                     const std::set<std::uint32_t>& lock_offsets) {
  Judgement judgement{.pieces = find_pieces(touches, activity, rule)};
  std::vector<Piece>& pieces = judgement.pieces;
  const std::uint64_t handovers = find_handovers(touches, activity, rule).count;
  BurstCounter bursts;
  std::ranges::for_each(touches, [&](const Touch& touch) { bursts.add(touch); });

  const auto is_shared = [&](const Piece& piece) {
    return piece.handovers != 0 && !is_under(piece.handovers, kLeastSharedPiecePercent, handovers);
  };
  // A mutex has a word that is only read, and cannot be moved.
  const auto matters = [&](const Piece& piece) {
    return !is_under(piece.bursts, kLeastBystanderPercent, bursts.count) &&
           !(piece.role == Role::kReadOnly && lock_offsets.contains(piece.offset));
  };
  std::uint64_t on_same_bytes = 0;
  std::uint64_t repeats = 0;  // each a chance to see two threads on one offset
  for (const Piece& piece : pieces) {
    on_same_bytes += piece.handovers;
    repeats += piece.bursts - 1;
  }
  if (handovers == 0) {
    return judgement;
  }
  if (is_under(on_same_bytes, kLeastTruePercent, handovers)) {
    judgement.verdict = repeats >= kBurstsForAbsence ? Verdict::kFalse : Verdict::kUnknown;
    for (Piece& piece : pieces) {
      piece.is_bystander = matters(piece);
    }
    return judgement;
  }

  Piece& hottest = *std::ranges::max_element(pieces, {}, &Piece::handovers);
  for (Piece& piece : pieces) {
    // A lock may be unfair, and samples follow time, so one thread can have nearly all those of the
    // data that it guards.
    const bool is_guarded = piece.role == Role::kPrivate && piece.writers == hottest.writers &&
                            piece.rival_write_bursts >= kBurstsForEachWriter;
    piece.role = is_shared(piece) || is_guarded || &piece == &hottest ? Role::kShared : piece.role;
  }
  if (on_same_bytes >= kHandoversForTrueSharing) {
    for (Piece& piece : pieces) {
      const bool gains = matters(piece) && seems_to_gain_from_parting(piece, hottest, pieces);
      piece.is_bystander = gains && has_sure_role(piece, hottest);
      piece.may_be_bystander = gains && !piece.is_bystander && piece.role != Role::kShared &&
                               !lock_offsets.contains(piece.offset);
    }
    judgement.verdict =
        std::ranges::any_of(pieces, &Piece::is_bystander) ? Verdict::kMixed : Verdict::kTrue;
  }
  return judgement;
}

}  // namespace memprof::c2c
