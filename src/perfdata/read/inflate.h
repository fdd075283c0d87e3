#pragma once

#include <cstdint>

#include "input_file.h"

namespace memprof::perfdata {

// Data may inflate to the larger of these. Real recordings shrink 5 to 50 times.
inline constexpr std::uint64_t kInflatedSizeAlwaysAllowed = 256 << 20;
inline constexpr std::uint64_t kHighestCompressionRatio = 1000;

// Appends the whole records of `data` to `plain`, with compressed ones inflated in their place.
// False if the last was cut; what there is of a cut trace is kept. Throws Error.
bool append_inflated(const InputFile& file, Section data, InputFile& plain,
                     const Progress& progress);

}  // namespace memprof::perfdata
