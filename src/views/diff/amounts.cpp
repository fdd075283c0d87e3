#include "amounts.h"

#include <algorithm>
#include <atomic>

namespace memprof::diff {
namespace {

// "cpu_core/cycles/" and "cpu_atom/cycles/" count the same thing.
std::uint64_t counted_thing(const abi::EventAttr& attr) { return attr.config & UINT32_MAX; }

bool has_latency(query::Analysis& analysis) {
  std::atomic<bool> found = false;
  analysis.profile().for_each_batch(analysis.workers(), [&](unsigned, access::Batch batch) {
    if (!found && std::ranges::any_of(batch, &access::Access::weight)) {
      found = true;
    }
  });
  return found;
}

}  // namespace

Unit common_unit(query::Analysis& before, query::Analysis& after, const query::SortKeys& keys) {
  const auto events = before.profile().events();
  const auto first = std::ranges::find_if(events, &access::EventTraits::reported);
  if (first != events.end() && (first->is_clock || first->in_bursts)) {
    return Unit::kNanoseconds;
  }
  if (before.profile().has_ticks() && after.profile().has_ticks() &&
      std::ranges::none_of(keys, &query::SortKey::is_never_borrowed)) {
    return Unit::kNanoseconds;
  }
  return has_latency(before) ? Unit::kCycles : Unit::kEvents;
}

Amounts::Amounts(const access::Profile& profile, Unit unit) : unit_(unit) {
  const bool counts_ticks = unit == Unit::kNanoseconds && profile.has_ticks();
  const abi::EventAttr* first = nullptr;
  for (std::size_t index = 0; index < profile.events().size(); ++index) {
    const access::EventTraits& kind = profile.events()[index];
    const abi::EventAttr& attr = profile.recording().events()[index].attr;
    Event& event = events_.emplace_back(
        Event{kind.reported && kind.is_tick == counts_ticks, access::fixed_period(attr)});
    first = first == nullptr && event.counts ? &attr : first;
    if (event.counts && !kind.samples_memory() && unit != Unit::kCycles &&
        (attr.type != first->type || counted_thing(attr) != counted_thing(*first))) {
      event.counts = false;
      events_left_out_.push_back(kind.name);
    }
  }
}

// Access::amount will not do for latency: it is zero for hardware samples that have ticks beside
// them.
std::uint64_t Amounts::of(const access::Access& access) const {
  const Event& event = events_[access.event];
  if (!event.counts) {
    return 0;
  }
  const std::uint64_t period = access.period != 0 ? access.period : event.fixed_period;
  return unit_ == Unit::kCycles ? access.weight * period : period;
}

}  // namespace memprof::diff
