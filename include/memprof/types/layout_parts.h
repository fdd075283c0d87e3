#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/types/type.h"

namespace memprof::types {

// A line of a type's layout. Members and holes cover the type's bytes, each byte once.
struct LayoutPart {
  enum class Kind : std::uint8_t {
    kMember,  // also a whole union, array, library type or run of bit-fields
    kHole,
    kElement,  // a member of the first element of the array above it
    kChoice,   // a member of the union or run above it, which an address cannot single out
  };

  Kind kind = Kind::kMember;
  std::string name;  // "pos.x", "Base::id", "cells[].next"
  std::string type;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;  // zero for a flexible array
  std::uint8_t first_bit = 0;
  std::uint16_t bits = 0;
};

// By offset, with nested structs and base classes spelled out. Past about 2,000 parts they no
// longer are.
std::vector<LayoutPart> layout_of(const Type& record);

}  // namespace memprof::types
