#include <algorithm>
#include <tuple>

#include "memprof/types/debug_types.h"
#include "memprof/types/path.h"

namespace memprof::types {
namespace {

using Extent = SiteType::Extent;
using TypedPointer = ResultUse::TypedPointer;

constexpr std::size_t kMostWrappers = 16;
constexpr std::uint64_t kLargestHeader = 128;

bool says_little(const TypedPointer& typed) {
  return typed.type->innermost().kind == TypeKind::kByte;
}

// Whether a typed pointer is of `type` or a part of it, were the memory an array of that.
bool agrees_with(const TypedPointer& typed, const Type& type, std::uint64_t start) {
  const std::uint64_t distance = typed.offset - start;
  if (says_little(typed) || type.size == 0) {
    return true;
  }
  const auto size = static_cast<std::int64_t>(type.size);
  const auto offset =
      static_cast<std::uint64_t>((static_cast<std::int64_t>(distance) % size + size) % size);
  return contains({&type, type.is_open_ended && distance < kEndless ? distance : offset},
                  {typed.type});
}

// What all the functions that the memory passed through say, with offsets from its start.
class CombinedUses {
 public:
  void add(const ResultUse& use) {
    for (TypedPointer typed : use.pointers) {
      typed.offset += start_;
      pointers_.push_back(typed);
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
    std::erase_if(pointers_, [&](const TypedPointer& typed) {
      return typed.offset < start_ || !typed.type->is_record();
    });
    has_fixed_access_ = false;
  }

  std::uint64_t start() const { return start_; }

  SiteType conclusion() const {
    const TypedPointer* const best = best_pointer();
    if (best == nullptr) {
      return {};
    }
    const Type& type = *best->type;
    const auto disagrees = [&](const TypedPointer& other) {
      return !agrees_with(other, type, best->offset);
    };
    const auto contradicts = [&](const TypedPointer& other) {
      return other.offset == best->offset && other.is_exact && disagrees(other) &&
             (other.type->is_record() || !type.is_record());
    };
    if (std::ranges::any_of(pointers_, contradicts) ||
        (says_little(*best) && !std::ranges::all_of(pointers_, says_little))) {
      return {};
    }
    return {&type, best->offset,
            std::ranges::any_of(pointers_, disagrees) ? Extent::kOne : extent_of(type)};
  }

 private:
  // The largest type that is seen at the start, or else just past the count that new[] keeps.
  const TypedPointer* best_pointer() const {
    const auto rank = [](const TypedPointer& typed) {
      const Type& type = typed.type->innermost();
      return std::tuple(!says_little(typed), ~typed.offset, type.is_record(), type.size);
    };
    const TypedPointer* best = nullptr;
    for (const TypedPointer& typed : pointers_) {
      const bool is_at_start = typed.offset - start_ <= (is_array_new_ ? kLargestHeader : 0);
      // A derived class that adds no member is as large as its base.
      if (typed.is_exact && is_at_start &&
          (best == nullptr || rank(typed) > rank(*best) ||
           (rank(typed) == rank(*best) && !contains({best->type}, {typed.type})))) {
        best = &typed;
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

  std::vector<TypedPointer> pointers_;
  std::set<std::uint64_t> strides_;
  std::uint64_t start_ = 0;
  bool has_fixed_access_ = false;
  bool is_array_new_ = false;
  bool is_mapping_ = false;
};

}  // namespace

// malloc returns no type, so an allocation has the type that its callers treat it as. This goes
// outwards along the stack for as long as each function returns the memory, and combines the typed
// pointers that they made into it. The largest type at the start wins, unless another contradicts
// it.
SiteType site_type(std::span<const AllocatingCall> calls) {
  CombinedUses uses;
  for (const AllocatingCall& call : calls.first(std::min(calls.size(), kMostWrappers))) {
    if (call.types == nullptr) {
      break;
    }
    const ResultUse use = call.types->result_use(call.return_address);
    if (use.allocated != nullptr && use.allocated->kind != TypeKind::kUndefined) {
      return {use.allocated, uses.start(), Extent::kArray};
    }
    uses.add(use);
    if (!use.returned_offset || *use.returned_offset > kLargestHeader) {
      break;
    }
    uses.skip_header(*use.returned_offset);
  }
  return uses.conclusion();
}

}  // namespace memprof::types
