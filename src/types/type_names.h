#pragma once

#include <string>
#include <string_view>

#include "debug_index.h"

namespace memprof::types {

// A type as its declaration spells it, with typedefs and no qualifiers: "node_t*", "float[3]".
std::string spelling_of(const Die& type, DebugIndex& index);

// A struct, union or enum, with its prefix. One with no name takes `alias`, if that is not empty.
std::string tagged_name(const Die& type, std::string_view alias, DebugIndex& index);

// The lengths of an array, outermost first. Zero stands for one that is not a constant.
std::vector<std::uint64_t> dimensions_of(const Die& array);

}  // namespace memprof::types
