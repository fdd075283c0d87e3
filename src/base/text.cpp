#include "memprof/base/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <numeric>

#include <fmt/format.h>

namespace memprof {
namespace {

bool has_hex_prefix(std::string_view text) {
  return text.starts_with("0x") || text.starts_with("0X");
}

std::optional<std::uint64_t> parse_digits(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto result = std::from_chars(text.begin(), text.end(), value, base);
  if (result.ec != std::errc{} || result.ptr != text.end()) {
    return std::nullopt;
  }
  return value;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i < costs.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = costs[i];
      costs[i] = std::min({replaced, costs[i] + 1, costs[i - 1] + 1});
    }
  }
  return costs.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (const std::string_view piece = trim(text.substr(0, end)); !piece.empty()) {
      pieces.push_back(piece);
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string capitalized(std::string text) {
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  return has_hex_prefix(text) ? parse_hex(text) : parse_digits(text, 10);
}

std::optional<std::uint64_t> parse_hex(std::string_view text) {
  return parse_digits(has_hex_prefix(text) ? text.substr(2) : text, 16);
}

std::string with_commas(std::uint64_t value) { return fmt::format("{}", fmt::group_digits(value)); }

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  std::uint64_t scale = 1;
  for (; unit + 1 < kUnits.size() && bytes / scale >= 1024; ++unit) {
    scale *= 1024;
  }
  return fmt::format("{:.{}f} {}", static_cast<double>(bytes) / static_cast<double>(scale),
                     bytes % scale == 0 ? 0 : 1, kUnits[unit]);
}

std::optional<std::string> nearest_name(std::string_view typed,
                                        std::span<const std::string> names) {
  const std::string wanted = to_lower(typed);
  std::optional<std::string> nearest;
  std::size_t nearest_distance = std::min<std::size_t>(typed.size() / 3 + 2, 4);
  for (const std::string& name : names) {
    const std::size_t distance = edit_distance(wanted, to_lower(name));
    if (distance < nearest_distance && distance < name.size()) {
      nearest = name;
      nearest_distance = distance;
    }
  }
  return nearest;
}

}  // namespace memprof
