#pragma once

#include <cstdint>

namespace memprof {

// Zero if there is no whole.
inline double ratio_of(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace memprof
