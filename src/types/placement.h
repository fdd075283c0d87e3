#pragma once

#include <cstdint>
#include <optional>

#include "memprof/types/claim.h"
#include "strides.h"

// Where an access falls in a type, given its distance from an object of that type.
namespace memprof::types {

struct Placed {
  Claim claim;
  // It reaches into a later element than the loop's step shows there to be, as an unrolled loop
  // does; but so does one over larger structs that start with this type.
  bool is_doubtful = false;
};

// `distance` is from a pointer to the type, which may point into an array of them. Nothing unless
// every stride is explained by an array, and the access is one that a compiler could have made.
std::optional<Placed> place_from_pointer(const Type& type, Spread distance, std::uint32_t width);

// The same for a variable, outside of which nothing is known.
std::optional<Claim> place_in_variable(const Type& type, const Spread& distance,
                                       std::uint32_t width, Evidence evidence);

// The largest part of the first that the second is in too.
std::optional<Claim> common_part(const Claim& first, const Claim& second, std::uint32_t width);

}  // namespace memprof::types
