#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "memprof/abi/record.h"
#include "memprof/abi/sample.h"
#include "memprof/perfdata/features.h"

namespace memprof::perfdata {

// Says which of a file's events a record belongs to, and so how to decode it. Immutable.
class EventSet {
 public:
  static constexpr std::uint32_t kUnknown = abi::kAbsent;

  // False if there are several events and their samples cannot be told apart.
  static bool distinguishable(std::span<const Event> events);

  explicit EventSet(std::span<const Event> events);

  const abi::SampleLayout& layout(std::uint32_t event) const { return layouts_[event]; }
  bool have_same_fields() const { return same_fields_; }

  // An index into the events, or kUnknown.
  std::uint32_t event_of_sample(abi::RecordView sample) const {
    if (layouts_.size() == 1) {
      return 0;
    }
    if (sample.body().size() < id_offset_ + sizeof(std::uint64_t)) {
      return kUnknown;
    }
    return event_of_id(load<std::uint64_t>(sample.body().data() + id_offset_));
  }

  // Of any other record from the kernel. Nothing if the record is too short for one.
  std::optional<abi::SampleId> trailer_of(abi::RecordView record) const;

 private:
  std::uint32_t event_of_id(std::uint64_t id) const {
    return id - first_id_ < dense_.size() ? dense_[id - first_id_] : search(id);
  }
  std::uint32_t search(std::uint64_t id) const;

  std::vector<abi::SampleLayout> layouts_;
  bool same_fields_ = true;
  std::size_t id_offset_ = 0;
  std::vector<std::pair<std::uint64_t, std::uint32_t>> sorted_;
  // The kernel hands out ids in sequence, so a table from the first one nearly always holds all.
  std::uint64_t first_id_ = 0;
  std::vector<std::uint32_t> dense_;
};

}  // namespace memprof::perfdata
