#include "memprof/perfdata/event_set.h"

#include <algorithm>

#include "memprof/base/invariant.h"

namespace memprof::perfdata {
namespace {

constexpr std::uint64_t kMostDenseIds = 1 << 20;

}  // namespace

bool EventSet::distinguishable(std::span<const Event> events) {
  const auto id_offset = [](const Event& event) {
    return abi::SampleLayout(event.attr).id_offset_in_sample();
  };
  return events.size() == 1 || std::ranges::all_of(events, [&](const Event& event) {
           return id_offset(event) && id_offset(event) == id_offset(events.front());
         });
}

EventSet::EventSet(std::span<const Event> events) {
  invariant(!events.empty());
  for (std::uint32_t index = 0; index < events.size(); ++index) {
    layouts_.emplace_back(events[index].attr);
    same_fields_ &= events[index].attr.sample_type == events.front().attr.sample_type;
    for (const std::uint64_t id : events[index].ids) {
      sorted_.emplace_back(id, index);
    }
  }
  id_offset_ = layouts_.front().id_offset_in_sample().value_or(0);
  std::ranges::sort(sorted_);
  if (!sorted_.empty() && sorted_.back().first - sorted_.front().first < kMostDenseIds) {
    first_id_ = sorted_.front().first;
    dense_.resize(sorted_.back().first - first_id_ + 1, kUnknown);
    for (const auto& [id, event] : sorted_) {
      dense_[id - first_id_] = event;
    }
  }
}

std::uint32_t EventSet::search(std::uint64_t id) const {
  const auto found = std::ranges::lower_bound(sorted_, std::pair(id, 0U));
  if (found != sorted_.end() && found->first == id) {
    return found->second;
  }
  return id == 0 ? 0 : kUnknown;  // What a recorder makes up has id 0 and the first layout.
}

std::optional<abi::SampleId> EventSet::trailer_of(abi::RecordView record) const {
  const Bytes body = record.body();
  const auto distance = layouts_.front().id_distance_from_end();
  const std::uint32_t event = distance && *distance <= body.size()
                                  ? event_of_id(load<std::uint64_t>(body.last(*distance).data()))
                                  : 0;
  return layouts_[event == kUnknown ? 0 : event].decode_trailer(record);
}

}  // namespace memprof::perfdata
