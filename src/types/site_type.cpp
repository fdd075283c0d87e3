#include <algorithm>
#include <tuple>

#include "memprof/types/debug_types.h"
#include "memprof/types/path.h"

namespace memprof::types {
namespace {

using Extent = SiteType::Extent;
using Sighting = ResultUse::Sighting;

constexpr std::size_t kMostWrappers = 16;
constexpr std::uint64_t kLargestHeader = 128;

bool says_little(const Sighting& sighting) {
  return sighting.type->innermost().kind == TypeKind::kByte;
}

// Whether a sighting is of `type` or a part of it, were the memory an array of that.
bool agrees_with(const Sighting& sighting, const Type& type, std::uint64_t start) {
  const std::uint64_t distance = sighting.offset - start;
  if (says_little(sighting) || type.size == 0) {
    return true;
  }
  const auto size = static_cast<std::int64_t>(type.size);
  const auto offset =
      static_cast<std::uint64_t>((static_cast<std::int64_t>(distance) % size + size) % size);
  return contains({&type, type.is_open_ended && distance < kEndless ? distance : offset},
                  {sighting.type});
}

// What all the functions that the memory passed through say, with offsets from its start.
class Testimony {
 public:
  void add(const ResultUse& use) {
    for (Sighting sighting : use.sightings) {
      sighting.offset += start_;
      sightings_.push_back(sighting);
    }
    strides_.insert(use.strides.begin(), use.strides.end());
    has_fixed_access_ |= use.has_fixed_access;
    is_array_new_ |= use.is_array_new;
    is_mapping_ |= use.is_mapping;
  }

  // A wrapper returns what follows a header of its own, and all that it said was of that.
  void skip_header(std::uint64_t size) {
    if (size == 0) {
      return;
    }
    start_ += size;
    std::erase_if(sightings_, [&](const Sighting& sighting) {
      return sighting.offset < start_ || !sighting.type->is_record();
    });
    has_fixed_access_ = false;
  }

  std::uint64_t start() const { return start_; }

  SiteType verdict() const {
    const Sighting* const best = best_sighting();
    if (best == nullptr) {
      return {};
    }
    const Type& type = *best->type;
    const auto disagrees = [&](const Sighting& other) {
      return !agrees_with(other, type, best->offset);
    };
    const auto contradicts = [&](const Sighting& other) {
      return other.offset == best->offset && other.is_exact && disagrees(other) &&
             (other.type->is_record() || !type.is_record());
    };
    if (std::ranges::any_of(sightings_, contradicts) ||
        (says_little(*best) && !std::ranges::all_of(sightings_, says_little))) {
      return {};
    }
    return {&type, best->offset,
            std::ranges::any_of(sightings_, disagrees) ? Extent::kOne : extent_of(type)};
  }

 private:
  // The largest type that is seen at the start, or else just past the count that new[] keeps.
  const Sighting* best_sighting() const {
    const auto rank = [](const Sighting& sighting) {
      const Type& type = sighting.type->innermost();
      return std::tuple(!says_little(sighting), ~sighting.offset, type.is_record(), type.size);
    };
    const Sighting* best = nullptr;
    for (const Sighting& sighting : sightings_) {
      const bool is_at_start = sighting.offset - start_ <= (is_array_new_ ? kLargestHeader : 0);
      // A derived class that adds no member is as large as its base.
      if (sighting.is_exact && is_at_start &&
          (best == nullptr || rank(sighting) > rank(*best) ||
           (rank(sighting) == rank(*best) && !contains({best->type}, {sighting.type})))) {
        best = &sighting;
      }
    }
    return best;
  }

  Extent extent_of(const Type& type) const {
    const bool is_walked = std::ranges::any_of(strides_, [&](std::uint64_t stride) {
      return stride == type.size || (type.size != 0 && stride % type.size == 0 &&
                                     (!type.is_record() || !has_fixed_access_));
    });
    if (is_array_new_ || (is_walked && !type.is_open_ended)) {
      return Extent::kArray;
    }
    const bool is_single = type.kind != TypeKind::kByte && has_fixed_access_;
    return is_single || (is_mapping_ && type.is_record()) ? Extent::kOne : Extent::kLikelyArray;
  }

  std::vector<Sighting> sightings_;
  std::set<std::uint64_t> strides_;
  std::uint64_t start_ = 0;
  bool has_fixed_access_ = false;
  bool is_array_new_ = false;
  bool is_mapping_ = false;
};

}  // namespace

SiteType site_type(std::span<const AllocatingCall> calls) {
  Testimony testimony;
  for (const AllocatingCall& call : calls.first(std::min(calls.size(), kMostWrappers))) {
    if (call.types == nullptr) {
      break;
    }
    const ResultUse use = call.types->result_use(call.return_address);
    if (use.allocated != nullptr && use.allocated->kind != TypeKind::kUndefined) {
      return {use.allocated, testimony.start(), Extent::kArray};
    }
    testimony.add(use);
    if (!use.returned_offset || *use.returned_offset > kLargestHeader) {
      break;
    }
    testimony.skip_header(*use.returned_offset);
  }
  return testimony.verdict();
}

}  // namespace memprof::types
