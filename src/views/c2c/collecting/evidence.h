#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "collecting/contexts.h"
#include "collecting/line_sample.h"
#include "collecting/tick_places.h"
#include "memprof/decode/write_back.h"
#include "memprof/query/query.h"

// What a sample itself saw, apart from what the wait model lent it. A borrowed address says which
// line a tick's time belongs to. It was copied from another sample, perhaps of another thread, so
// taking it for an access would invent sharing, and a borrowed snoop would be counted twice.
namespace memprof::c2c {

// Which samples are counted and judged. The others only bring their time: ticks beside hardware
// samples, and a timer's ticks that are on no access. Threads may share it.
class EvidenceRule {
 public:
  explicit EvidenceRule(const access::Profile& profile)
      : events_(profile.events()),
        has_bursts_(profile.has_bursts()),
        has_only_ticks_(!profile.has_levels()) {}

  bool counts(const access::Access& access) const {
    return !events_[access.event].is_tick || has_bursts_ ||
           (has_only_ticks_ && access.is_on_access());
  }
  // It shows that its thread used the address.
  bool saw_address(const access::Access& access) const {
    return access.own_address() != 0 && counts(access);
  }
  // A probe's accesses stand for no time of their own: its ticks do.
  std::uint64_t period(const access::Access& access) const {
    return counts(access) && !events_[access.event].in_bursts ? access.period : 0;
  }
  bool is_clock(const access::Access& access) const { return events_[access.event].is_clock; }
  bool has_only_ticks() const { return has_only_ticks_; }

 private:
  std::span<const access::EventTraits> events_;
  bool has_bursts_;
  bool has_only_ticks_;
};

// A data_src word without a borrowed level, snoop or TLB result.
inline std::uint64_t own_source(const access::Access& access) {
  const auto op =
      static_cast<std::uint8_t>(access.has_borrowed_op ? 0 : access.data_src & abi::kOpBits);
  return access.has_borrowed_source ? abi::DataSource{.op = op}.pack() : access.data_src;
}

// How many of the samples that count the filter left out. It needs a pass to have finished.
inline std::uint64_t count_filtered(const query::Query& query) {
  const bool ticks_count = query.profile().has_bursts() || !query.profile().has_levels();
  return query.counts().filtered - (ticks_count ? 0 : query.counts().filtered_ticks);
}

// What is known of the instruction that a sample names.
struct SampledCode {
  access::Module* module = nullptr;
  std::uint64_t place = 0;
  access::NameId hint = access::kNoName;
  // These are set only if it was decoded, and could have made the access.
  std::uint8_t width = 0;
  decode::FoundStore store;  // its addresses are counted from this instruction
};

// One worker's reading of what samples did, from their data_src words and their instructions.
class EvidenceReader : public EvidenceRule {
 public:
  // With `ticks`, a conditional store that its thread is seen to reach counts as a write.
  explicit EvidenceReader(const access::Profile& profile, const TickPlaces* ticks = nullptr)
      : EvidenceRule(profile), ticks_(ticks) {}

  SampledCode code(query::KeyReader& reader, const access::Access& access);
  OwnCalls own_calls(query::KeyReader& reader, const access::Access& access);

  // For LineSample::flags.
  [[gnu::always_inline]] std::uint8_t flags(query::KeyReader& reader,
                                            const access::Access& access) {
    const std::uint64_t source = own_source(access);
    const std::uint8_t stated = flags_by_source_.get(source, [&] { return flags_of(source); });
    // It is the load of a contended update that waits, so its store may get no sample at all.
    const bool may_have_waited = is_clock(access) || (stated & kSnooped) != 0;
    return may_have_waited ? with_write_back(stated, reader, access) : stated;
  }

 private:
  struct DecodedAccess {
    std::uint8_t op = 0;
    std::uint8_t width = 0;
    decode::FoundStore store;
  };

  static std::uint8_t flags_of(std::uint64_t data_src);
  static DecodedAccess decode_at(access::Module& module, std::uint64_t place);
  std::uint8_t with_write_back(std::uint8_t stated, query::KeyReader& reader,
                               const access::Access& access);

  bool is_reached(const decode::FoundStore& store, const access::Access& load) const;

  const TickPlaces* ticks_;
  Memo<std::uint8_t> flags_by_source_{9};
  std::vector<access::CodePlace> stack_;
  std::unordered_map<const access::Module*, Memo<DecodedAccess>> decoded_;
  std::unordered_map<const access::Module*, Memo<bool>> is_own_;
};

}  // namespace memprof::c2c
