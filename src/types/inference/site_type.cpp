#include <algorithm>
#include <tuple>

#include "memprof/types/debug_types.h"
#include "memprof/types/path.h"

namespace memprof::types {
namespace {

using Extent = SiteType::Extent;
using TypedPointer = ResultUse::TypedPointer;

constexpr std::size_t kMostWrappers = 16;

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

// Whether `type` starts with `base`, and has more.
bool is_derived_from(const Type* type, const Type* base) {
  return type != nullptr && base != nullptr && type->is_record() && base->is_record() &&
         type->shape != base->shape && contains({type}, {base});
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
    is_array_ |= use.is_array || use.is_array_new;
    element_size_ = std::max(element_size_, use.element_size);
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

  // `earlier` is the conclusion from before the last function was added.
  SiteType conclusion(const SiteType& earlier) const {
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
    SiteType site{&type, best->offset,
                  std::ranges::any_of(pointers_, disagrees) ? Extent::kOne : extent_of(type)};
    site.header = site.extent != Extent::kArray ? header_of(site, earlier) : nullptr;
    if (site.header != nullptr) {
      const bool is_certain = std::ranges::any_of(pointers_, [&](const TypedPointer& typed) {
        return typed.is_certain && typed.offset == site.offset && typed.type->shape == type.shape;
      });
      site.extent = is_certain ? Extent::kOneOfAnySize : Extent::kOne;
    }
    return site;
  }

 private:
  const Type* header_of(const SiteType& site, const SiteType& earlier) const {
    const Type* const base = earlier.header != nullptr ? earlier.header : earlier.type;
    if (earlier.extent != Extent::kLikelyArray && earlier.extent != Extent::kArray &&
        is_derived_from(site.type, base)) {
      return base;
    }
    const auto repeated = std::ranges::find_if(pointers_, [&](const TypedPointer& typed) {
      return typed.offset == site.offset && repeats_header(*site.type, *typed.type);
    });
    return repeated != pointers_.end() ? repeated->type : nullptr;
  }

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
    // Steps through a trailing array would be the size of its element, and leave the first members.
    const bool is_repeated =
        type.is_record() && !type.members.empty() && type.members.back().type->size != 0 &&
        (element_size_ == type.size || (strides_.contains(type.size) && !has_fixed_access_ &&
                                        !strides_.contains(type.members.back().type->size)));
    if (is_array_ || (type.is_open_ended ? is_repeated : is_walked)) {
      return Extent::kArray;
    }
    const bool is_single = type.kind != TypeKind::kByte && has_fixed_access_;
    return is_single || (is_mapping_ && type.is_record()) ? Extent::kOne : Extent::kLikelyArray;
  }

  std::vector<TypedPointer> pointers_;
  std::set<std::uint64_t> strides_;
  std::uint64_t start_ = 0;
  bool has_fixed_access_ = false;
  std::uint64_t element_size_ = 0;
  bool is_array_ = false;
  bool is_array_new_ = false;
  bool is_mapping_ = false;
};

}  // namespace

// malloc returns no type, so an allocation has the type that its callers treat it as. This goes
// outwards along the stack for as long as each function returns the memory, and combines the typed
// pointers that they made into it. The largest type at the start wins, unless another contradicts
// it.
//
// A function that keeps the block may be a pool's, and then its caller gets only the first of many
// objects. So the walk passes one only while each function asks for the size that it was asked for.
// Where one of those returns a struct, only a type that is derived from it can take its place.
SiteType site_type(std::span<const AllocatingCall> calls) {
  CombinedUses uses;
  SiteType site;
  std::optional<SiteType> of_keeper;
  bool is_settled = false;
  for (std::size_t index = 0;
       index < std::min(calls.size(), kMostWrappers) && calls[index].types != nullptr; ++index) {
    const ResultUse use = calls[index].types->result_use(calls[index].return_address);
    if (!is_settled && use.allocated != nullptr && use.allocated->kind != TypeKind::kUndefined) {
      return {use.allocated, uses.start(), Extent::kArray, nullptr, index};
    }
    if (use.is_in_allocator) {
      continue;
    }
    if (of_keeper && !is_settled && use.returned_offset && !use.passes_size &&
        !use.returns_struct) {
      return *of_keeper;
    }
    uses.add(use);
    const bool passes_on = use.returned_offset && *use.returned_offset <= kLargestHeader &&
                           (!use.is_kept || use.passes_size);
    if (passes_on && use.is_kept && !of_keeper) {
      of_keeper = uses.conclusion(site);
      of_keeper->passing_calls = index;
    }
    if (passes_on) {
      uses.skip_header(*use.returned_offset);
    }
    if (const SiteType next = uses.conclusion(site);
        !is_settled || is_derived_from(next.type, site.type)) {
      site = next;
      site.passing_calls = index;
    }
    if (!passes_on) {
      break;
    }
    is_settled |= use.is_kept && use.returns_struct;
  }
  return site;
}

}  // namespace memprof::types
