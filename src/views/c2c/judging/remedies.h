#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "judging/labels.h"

namespace memprof::c2c {

// For false or mixed sharing. If the edit is to an array, this also numbers the line's elements.
Remedy find_padding(SharedLine& line, const Labels& labels, std::uint32_t line_size);

// What to do about data that is truly shared.
struct Sharding {
  std::string data;  // its names
  std::string cure;  // a clause
  // None if each byte has one writer: that is how threads talk, and it cannot be shared out.
  std::optional<Remedy> remedy;
};

Sharding find_sharding(const SharedLine& line, const Labels& labels, const Offsets& shared);

// Whether several threads write it at once.
bool has_rival_writers(const ByteUse& use);

}  // namespace memprof::c2c
