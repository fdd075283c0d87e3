#include "inference.h"
#include "memprof/types/path.h"

namespace memprof::types {
namespace {

// Below this, a wide access to an array of bytes is more likely to be past it, by a byte count.
constexpr std::uint64_t kSmallestBuffer = 64;

// A compiler folds the constant of b[i - 1] into the address, which then seems to be near the end
// of whatever array comes before b.
bool may_be_indexed(const Path::Step& array, const Strides& strides, std::uint32_t width,
                    bool is_open) {
  const Type& type = *array.type;
  if (is_open || type.count == 0) {
    return true;
  }
  if (type.element->size == 1 && width > 1 && type.size < kSmallestBuffer) {
    return false;
  }
  return strides.descends() || array.offset / type.element->size < (type.count + 1) / 2;
}

}  // namespace

std::optional<Claim> place_in_variable(const Type& type, const StridedOffset& distance,
                                       std::uint32_t width, Evidence evidence) {
  if (distance.constant >= (type.is_open_ended ? kEndless : type.size)) {
    return std::nullopt;
  }
  const TypeOffset place{&type, distance.constant};
  const Path path(place, width);
  Strides left = distance.strides;
  bool is_open = type.is_open_ended && type.kind == TypeKind::kArray;
  for (const Path::Step& step : path.steps()) {
    if (step.type->kind == TypeKind::kArray && may_be_indexed(step, left, width, is_open)) {
      left.absorb(step.type->element->size, is_open ? kEndless : step.type->size);
    }
    is_open = step.member != nullptr && step.member->size == kEndless;
  }
  return left.empty() && path.is_natural()
             ? std::optional(Claim{place, evidence, !distance.strides.empty()})
             : std::nullopt;
}

std::optional<Placed> place_from_pointer(const Type& type, StridedOffset distance,
                                         std::uint32_t width) {
  // A struct that ends in an array of one element can be an element itself.
  if (type.is_open_ended && distance.constant < type.size && distance.strides.has(type.size) &&
      type.kind == TypeKind::kStruct && type.members.back().type->size != 0 &&
      distance.constant < type.members.back().offset) {
    distance.strides.absorb(type.size);
  }
  const bool is_doubtful =
      distance.constant >= type.size && !type.is_open_ended && !distance.strides.has(type.size);
  if (!type.is_open_ended && distance.strides.absorb(type.size)) {
    const auto size = static_cast<std::int64_t>(type.size);
    const std::int64_t remainder = static_cast<std::int64_t>(distance.constant) % size;
    distance.constant = static_cast<std::uint64_t>(remainder < 0 ? remainder + size : remainder);
  }
  const auto claim = place_in_variable(type, distance, width, Evidence::kPointer);
  return claim ? std::optional(Placed{*claim, is_doubtful}) : std::nullopt;
}

std::optional<Claim> common_part(const Claim& first, const Claim& second, std::uint32_t width) {
  const Path path(first.place, width);
  const Path other(second.place, width);
  for (const Path::Step& step : path.steps()) {
    const TypeOffset part{step.type, step.offset};
    const bool is_shared = step.type->is_record()
                               ? contains(second.place, part)
                               : &step == &path.last() && step.type->kind != TypeKind::kByte &&
                                     step.type->shape == other.last().type->shape &&
                                     step.offset == other.last().offset;
    if (is_shared) {
      return Claim{part, first.evidence == second.evidence ? first.evidence : Evidence::kPointer,
                   first.is_indexed || second.is_indexed};
    }
  }
  return std::nullopt;
}

}  // namespace memprof::types
