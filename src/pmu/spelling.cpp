#include "spelling.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "memprof/base/text.h"
#include "memprof/pmu/pmu.h"

namespace memprof::pmu {

bool same_name(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, [](unsigned char one, unsigned char other) {
    return std::tolower(one) == std::tolower(other);
  });
}

std::optional<std::size_t> config_word(std::string_view name) {
  constexpr std::array<std::string_view, kConfigWords> kNames{"config", "config1", "config2",
                                                              "config3", "config4"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    return std::nullopt;
  }
  return static_cast<std::size_t>(found - kNames.begin());
}

std::optional<Scale> parse_scale(std::string_view text) {
  double factor = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), factor);
  if (result.ec != std::errc{} || !std::isfinite(factor) || factor <= 0) {
    return std::nullopt;
  }
  return Scale{factor, std::string(trim({result.ptr, text.data() + text.size()}))};
}

std::string suggestion(std::string_view typed, std::span<const std::string> names,
                       const std::string& fallback) {
  // The search takes time in proportion to this length, for each of perhaps thousands of names.
  constexpr std::size_t kLongestName = 128;
  const auto nearest = typed.size() <= kLongestName ? nearest_name(typed, names) : std::nullopt;
  return nearest ? fmt::format("did you mean '{}'?", *nearest) : fallback;
}

}  // namespace memprof::pmu
