#pragma once

#include <cstddef>
#include <string>

#include "memprof/types/path.h"

namespace memprof::types {

// A path as a user would say it. It starts at the first type that is not a library's, so the node
// of a std::map<int, Order> gives Order::price, and it stops before a library member's insides.
struct FieldName {
  std::size_t type_step = 0;   // the type that is named
  std::size_t field_step = 0;  // the member that is named; for an array, its element
  std::string owner;           // the type, or the base class of it that declares the member
  std::string member;          // "pos.x", "cells[].next", "{i|d}"; empty in a hole or a scalar
};

FieldName name_of(const Path& path);

// Of one of a union's members or of several bit-fields. An anonymous struct goes by its first.
std::string choice_name(const Member& member);

// The user's type in a library's node or control block, or else the type itself.
const Type& payload_of(const Type& type);

}  // namespace memprof::types
