#include "pricing.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <unordered_map>

#include "memprof/diff/change.h"

namespace memprof::diff {
namespace {

const access::EventTraits* first_reported(const access::Profile& profile) {
  const auto found = std::ranges::find_if(profile.events(), &access::EventTraits::reported);
  return found == profile.events().end() ? nullptr : &*found;
}

bool follows_from_address(const report::SortKey* key) {
  return key->needs_address() || key->topic == report::Topic::kPage;
}

// "cpu_core/cycles/" and "cpu_atom/cycles/" count the same thing.
std::uint64_t counted_thing(const abi::EventAttr& attr) { return attr.config & UINT32_MAX; }

}  // namespace

Unit unit_of(report::Analysis& analysis) {
  const access::EventTraits* const first = first_reported(analysis.profile());
  if (first != nullptr && (first->is_clock || first->in_bursts)) {
    return Unit::kNanoseconds;
  }
  std::atomic<bool> has_latency = false;
  analysis.profile().for_each_batch(analysis.workers(), [&](unsigned, access::Batch batch) {
    if (!has_latency && std::ranges::any_of(batch, &access::Access::weight)) {
      has_latency = true;
    }
  });
  return has_latency ? Unit::kCycles : Unit::kEvents;
}

Pricing::Pricing(report::Analysis& analysis, Unit unit, const report::SortKeys& keys)
    : unit_(unit) {
  const access::Profile& profile = analysis.profile();
  const abi::EventAttr* first = nullptr;
  for (std::size_t index = 0; index < profile.events().size(); ++index) {
    const access::EventTraits& kind = profile.events()[index];
    const abi::EventAttr& attr = profile.recording().events()[index].attr;
    first = first == nullptr && kind.reported ? &attr : first;
    Event& event =
        events_.emplace_back(Event{kind.reported, kind.is_tick,
                                   attr.freq ? 1 : std::max<std::uint64_t>(attr.sample_period, 1)});
    if (kind.in_bursts || kind.is_tick) {
      needs_levels_ = std::ranges::any_of(keys, &report::SortKey::timer_cannot_know);
      prices_bursts_ = needs_levels_ || std::ranges::any_of(keys, follows_from_address);
      event.counts &= kind.is_tick || prices_bursts_;
    } else if (event.counts && kind.backend.empty() && unit != Unit::kCycles &&
               (attr.type != first->type || counted_thing(attr) != counted_thing(*first))) {
      event.counts = false;
      events_left_out_.push_back(kind.name);
    }
  }
  if (prices_bursts_) {
    bursts_ = sum_bursts(analysis);
    const auto& settings = profile.recording().settings();
    share_out_ticks(settings ? settings->ticks_per_burst : 1);
  }
}

Pricing::Bursts Pricing::sum_bursts(report::Analysis& analysis) {
  Bursts bursts;
  const auto events = analysis.profile().events();
  analysis.profile().for_each_batch(1, [&](unsigned, access::Batch batch) {
    for (const access::Access& access : batch) {
      Burst& burst = bursts[{access.time, access.tid}];
      if (events[access.event].is_tick) {
        burst.nanoseconds += access.period;
        burst.lost_address =
            access.addr == 0 && abi::DataSource::unpack(access.data_src).op != abi::kOpNone;
      }
      burst.has_accesses |= !events[access.event].is_tick;
      burst.latency += access.weight;
    }
  });
  return bursts;
}

// Where a tick cannot answer the keys, its time is shared among the loads that its thread timed
// next. A burst is at any tick of its group, so nearly two groups may come before it.
void Pricing::share_out_ticks(std::uint64_t ticks_per_burst) {
  std::unordered_map<std::uint32_t, std::deque<Burst*>> recent_by_thread;
  for (auto& [time_and_thread, burst] : bursts_) {
    std::deque<Burst*>& recent = recent_by_thread[time_and_thread.second];
    recent.push_back(&burst);
    if (recent.size() / 2 >= std::max<std::uint64_t>(ticks_per_burst, 1)) {
      recent.pop_front();
    }
    if (!burst.has_accesses) {
      continue;
    }
    for (Burst* const tick : std::exchange(recent, {})) {
      tick->is_shared_out = burst.latency != 0 && (needs_levels_ || tick->lost_address);
      burst.nanoseconds_to_share += tick->is_shared_out ? tick->nanoseconds : 0;
    }
  }
}

std::uint64_t Pricing::price_in_burst(const access::Access& access) const {
  const auto found = bursts_.find({access.time, access.tid});
  const Burst burst = found == bursts_.end() ? Burst{} : found->second;
  if (events_[access.event].is_tick) {
    return burst.is_shared_out ? 0 : access.period;
  }
  return static_cast<std::uint64_t>(Estimate::Wide{burst.nanoseconds_to_share} * access.weight /
                                    std::max<std::uint64_t>(burst.latency, 1));
}

std::uint64_t Pricing::price(const access::Access& access) const {
  const Event& event = events_[access.event];
  if (!event.counts) {
    return 0;
  }
  if (prices_bursts_) {
    return price_in_burst(access);
  }
  const std::uint64_t period = access.period != 0 ? access.period : event.fixed_period;
  return unit_ == Unit::kCycles ? access.weight * period : period;
}

}  // namespace memprof::diff
