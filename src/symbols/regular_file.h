#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "memprof/base/descriptor.h"

// A recording can name any path. Opening a FIFO would block, and opening a device can act on it.
namespace memprof::symbols {

// The most that is read as one table or text file. A browser's symbol names take a quarter of this.
inline constexpr std::uint64_t kMaxTableSize = std::uint64_t{1} << 30;

// An empty Descriptor if `path` is anything else, or cannot be opened.
Descriptor open_regular_file(const std::string& path);

// Also reads files in /proc and /sys, which do not know their size.
std::optional<std::string> read_regular_file(const std::string& path);

// Neither is true of a path in a folder that may not be searched.
bool is_missing(const std::string& path);
bool is_present(const std::string& path);

// Why `path` cannot be read, in words; nothing if it can.
std::optional<std::string> why_unreadable(const std::string& path);

// The cause to give after read_regular_file() has failed.
std::string unreadable_text_cause(const std::string& path);

// `path` as seen from inside `root`.
std::string under(std::string_view root, std::string_view path);

}  // namespace memprof::symbols
