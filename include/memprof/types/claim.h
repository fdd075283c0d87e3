#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "memprof/types/type.h"

namespace memprof::types {

// How a type was inferred.
enum class Evidence : std::uint8_t {
  kGlobal,      // the declaration of a global or thread-local variable
  kLocal,       // that of a variable on the stack
  kPointer,     // that of a pointer which the address was worked out from
  kAllocation,  // what the allocating code does with the result
};

// What one source says an access touches.
struct Claim {
  TypeOffset place;
  Evidence evidence = Evidence::kPointer;
  // The address has an index into one of the type's arrays, and `place` leaves that out.
  bool is_indexed = false;
};

// The claim that says most, or nothing if the two contradict each other. Ties go to the first.
std::optional<Claim> reconcile(const Claim& first, const Claim& second);

// What the allocations of one call stack hold.
struct SiteType {
  enum class Extent : std::uint8_t {
    kOne,           // whatever follows the first object is not known
    kOneOfAnySize,  // the block is one object, though it may be cut short or have data after it
    kLikelyArray,   // nothing treats it as a single object
    kArray,
  };

  const Type* type = nullptr;  // null unless the debug info states it
  std::uint64_t offset = 0;    // past an allocator's header, or the count that new[] keeps
  Extent extent = Extent::kOne;
  // What the function that allocates took it for, if its caller casts that to `type`.
  const Type* header = nullptr;
  // So many of the stack's first calls only get the block for the next, even if they keep track of
  // it.
  std::size_t passing_calls = 0;

  // How many objects fill an allocation of `size` bytes. Zero if they do not, and then the type
  // must not name the allocation.
  std::uint64_t count_in(std::uint64_t size) const;
  // What is `position` bytes into such an allocation. Past the first struct of a likely array, it
  // takes the word of the accessing code too. `width` is zero if it is not known.
  std::optional<Claim> claim_at(std::uint64_t position, std::uint32_t width, std::uint64_t size,
                                const std::optional<Claim>& of_code) const;
};

}  // namespace memprof::types
