#include "memprof/types/claim.h"

#include "memprof/types/path.h"

namespace memprof::types {
namespace {

bool is_in_byte_array(TypeOffset place) {
  const Path path(place, 1);
  const auto steps = path.steps();
  return path.last().type->kind == TypeKind::kByte &&
         (steps.size() == 1 || steps[steps.size() - 2].type->kind == TypeKind::kArray);
}

bool has_members(const Claim& claim) { return claim.place.type->innermost().is_record(); }

// Whether `claim` stands although `other` is no part of it.
bool overrides(const Claim& claim, const Claim& other) {
  // A pool of bytes holds whatever is put there.
  if (is_in_byte_array(other.place) && (has_members(claim) || !has_members(other))) {
    return !is_in_byte_array(claim.place);
  }
  // Code copies, hashes and clears a struct through pointers to words.
  if (has_members(claim) && !has_members(other)) {
    return claim.evidence != Evidence::kAllocation || is_in_byte_array(claim.place) ||
           other.place.type->innermost().kind == TypeKind::kByte;
  }
  // An index may have had a constant folded into it, but a global's address is exact.
  return claim.evidence == Evidence::kGlobal && !claim.is_indexed && other.is_indexed &&
         !is_in_byte_array(claim.place);
}

bool is_whole_scalar(TypeOffset place, std::uint32_t width) {
  const Path path(place, width);
  return path.end() != Path::End::kHole && path.last().offset == 0 &&
         path.last().type->size == width;
}

// In a block that was cast from a header and is not of the type's size, data may lie over the last
// members, as a short string's characters do. So the access has to bear the member out.
std::optional<Claim> claim_in_odd_block(const SiteType& site, std::uint64_t position,
                                        std::uint32_t width, const std::optional<Claim>& of_code) {
  const TypeOffset place{site.type, position};
  if (site.extent == SiteType::Extent::kOneOfAnySize &&
      (position < site.type->size || site.type->is_open_ended) &&
      (of_code ? contains(place, of_code->place) && has_members(*of_code)
               : is_whole_scalar(place, width))) {
    return Claim{place, Evidence::kAllocation};
  }
  const TypeOffset in_header{site.header, position};
  return position < site.header->size && Path(in_header, width).is_natural()
             ? std::optional(Claim{in_header, Evidence::kAllocation})
             : std::nullopt;
}

}  // namespace

std::optional<Claim> reconcile(const Claim& first, const Claim& second) {
  if (contains(first.place, second.place)) {
    return first;
  }
  if (contains(second.place, first.place)) {
    return second;
  }
  if (overrides(first, second)) {
    return first;
  }
  return overrides(second, first) ? std::optional(second) : std::nullopt;
}

std::uint64_t SiteType::count_in(std::uint64_t size) const {
  if (extent == Extent::kOneOfAnySize) {
    return size >= offset + header->size ? 1 : 0;
  }
  if (type == nullptr || type->size == 0 || size < offset + type->size) {
    return 0;
  }
  const std::uint64_t body = size - offset;
  if (body == type->size || (type->is_open_ended && extent != Extent::kArray)) {
    return 1;
  }
  return extent != Extent::kOne && body % type->size == 0 ? body / type->size : 0;
}

std::optional<Claim> SiteType::claim_at(std::uint64_t position, std::uint32_t width,
                                        std::uint64_t size,
                                        const std::optional<Claim>& of_code) const {
  if (header != nullptr && position >= offset && size >= offset + header->size &&
      (type->is_open_ended ? size - offset < type->size : size - offset != type->size)) {
    return claim_in_odd_block(*this, position - offset, width, of_code);
  }
  if (type == nullptr || position < offset || size < offset + type->size) {
    return std::nullopt;
  }
  position -= offset;
  const std::uint64_t count = count_in(size);
  // What looks like a long trailing array may be more structs, and the accessing code knows.
  if (type->is_open_ended && type->size != 0 && of_code &&
      of_code->place.type->shape == type->shape && !of_code->is_indexed &&
      of_code->place.offset == position % type->size) {
    return Claim{{type, of_code->place.offset}, Evidence::kAllocation};
  }
  if (position < type->size || count == 1) {
    return Claim{{type, position}, Evidence::kAllocation};
  }
  if (count == 0) {
    return std::nullopt;
  }
  const Claim claim{{type, position % type->size}, Evidence::kAllocation};
  const bool is_sure = extent == Extent::kArray || !has_members(claim) ||
                       (of_code && has_members(*of_code) && contains(claim.place, of_code->place));
  return is_sure ? std::optional(claim) : std::nullopt;
}

}  // namespace memprof::types
