#include "amounts.h"

#include <algorithm>

namespace memprof::diff {
namespace {

// "cpu_core/cycles/" and "cpu_atom/cycles/" count the same thing.
std::uint64_t counted_thing(const abi::EventAttr& attr) { return attr.config & UINT32_MAX; }

}  // namespace

CostUnit best_unit(const access::Profile& before, const access::Profile& after,
                   const query::SortKeys& keys) {
  const auto events = before.events();
  const auto first = std::ranges::find_if(events, &access::EventTraits::reported);
  if (first != events.end() && (first->is_clock || first->in_bursts)) {
    return CostUnit::kNanoseconds;
  }
  if (before.has_ticks() && after.has_ticks() &&
      std::ranges::none_of(keys, &query::SortKey::is_never_borrowed)) {
    return CostUnit::kNanoseconds;
  }
  return CostUnit::kCycles;
}

AmountRule::AmountRule(const access::Profile& profile, CostUnit unit) : unit_(unit) {
  const bool counts_ticks = unit == CostUnit::kNanoseconds && profile.has_ticks();
  const abi::EventAttr* first = nullptr;
  for (std::size_t index = 0; index < profile.events().size(); ++index) {
    const access::EventTraits& kind = profile.events()[index];
    const abi::EventAttr& attr = profile.recording().events()[index].attr;
    EventRule& event = events_.emplace_back(
        EventRule{kind.reported && kind.is_tick == counts_ticks, access::fixed_period(attr)});
    first = first == nullptr && event.counts ? &attr : first;
    if (event.counts && !kind.samples_memory() && unit != CostUnit::kCycles &&
        (attr.type != first->type || counted_thing(attr) != counted_thing(*first))) {
      event.counts = false;
      events_left_out_.push_back(kind.name);
    }
  }
}

// Access::amount will not do for latency: it is zero for hardware samples that have ticks beside
// them.
std::uint64_t AmountRule::of(const access::Access& access) const {
  const EventRule& event = events_[access.event];
  if (!event.counts) {
    return 0;
  }
  const std::uint64_t period = access.period != 0 ? access.period : event.fixed_period;
  return unit_ == CostUnit::kCycles ? access.weight * period : period;
}

}  // namespace memprof::diff
