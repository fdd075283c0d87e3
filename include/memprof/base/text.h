#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memprof {

// Without the white space at either end.
std::string_view trim(std::string_view text);

// The trimmed pieces between separators, leaving out empty ones. They point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string to_lower(std::string_view text);
std::string capitalized(std::string text);

// The whole of `text` as a decimal number, or hexadecimal after 0x or 0X.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);
// The whole of `text` as hexadecimal, with or without 0x.
std::optional<std::uint64_t> parse_hex(std::string_view text);

// 1234567 as "1,234,567".
std::string with_commas(std::uint64_t value);
// "1 sample", "1,200 samples".
std::string counted(std::uint64_t count, std::string_view noun);
// "512 B", "4 KiB", "1.5 MiB".
std::string size_text(std::uint64_t bytes);

// The name that `typed` is most likely a slip for, if any is close.
std::optional<std::string> nearest_name(std::string_view typed, std::span<const std::string> names);

// Nothing but the characters from space to tilde, as nearly every name is.
bool is_plain_ascii(std::string_view text);
// The terminal columns that UTF-8 text takes.
std::size_t display_width(std::string_view text);
// Lines of at most `width` columns, broken at spaces. A longer word has a line to itself.
std::vector<std::string> wrap_words(std::string_view text, std::size_t width);

// Safe to send to a terminal: control characters, direction overrides and bytes that are not
// UTF-8 become \xNN. Every name from a recording or a profiled program passes through here.
std::string printable(std::string_view text);

}  // namespace memprof
