#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>

#include "memprof/views/c2c/contention.h"

// Why data that should be apart is on one line. That decides the edit: moving a field does nothing
// for two elements of an array, and aligning a type nothing for two of its fields.
namespace memprof::c2c {

// Offsets of one party may stay together: one thread writes them, or nobody does.
struct Neighbour {
  const Offset* offset = nullptr;
  std::size_t party = 0;
};

struct Adjacency {
  // Where several hold, the edit for the last mends the others too.
  enum class Kind : std::uint8_t {
    kUnknown,
    kVariables,
    kObjects,       // allocations, or objects of one type in memory of which no more is known
    kLibraryParts,  // members of a type that the user cannot change
    kElements,      // each party has one here
    kRuns,          // of several elements
    kInterleaved,   // the parties take turns along the array
    kFields,
  };

  Kind kind = Kind::kUnknown;
  // What has the fields or parts, or what an element or object is. It may be null for kObjects.
  const types::Type* type = nullptr;
  const types::Type* payload = nullptr;  // of kLibraryParts: the user's struct in one of them
  std::string array;                     // the variable or member, if it is one
  std::size_t objects = 0;               // of kObjects: how many
  std::set<std::size_t> line_starts;     // of kFields: the members that are to start a line

  bool is_in_array() const { return kind >= Kind::kElements && kind <= Kind::kInterleaved; }
};

// `neighbours` are by offset.
Adjacency find_adjacency(std::span<const Neighbour> neighbours, std::uint32_t line_size);

// Which of its array's elements of that type an offset is in, if that is known.
std::optional<std::uint64_t> element_index(const Offset& offset, const types::Type& element);

// Whether the user's source declares it.
bool is_own_struct(const types::Type& type);

}  // namespace memprof::c2c
