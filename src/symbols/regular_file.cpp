#include "regular_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::symbols {

Descriptor open_regular_file(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return {};
  }
  // The flags and the second check cover a path that is swapped in between.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return {};
  }
  return file;
}

std::optional<std::string> read_regular_file(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 ||
      static_cast<std::uint64_t>(status.st_size) > kMaxTableSize) {
    return std::nullopt;
  }
  std::string text;
  std::array<char, 65536> block{};
  while (text.size() <= kMaxTableSize) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), block.data(), block.size()));
    if (count <= 0) {
      return count == 0 ? std::optional(std::move(text)) : std::nullopt;
    }
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  return std::nullopt;
}

bool is_missing(const std::string& path) {
  return ::access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

bool is_present(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

std::optional<std::string> why_unreadable(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    return errno_text(errno);
  }
  if (!S_ISREG(status.st_mode)) {
    return "Not a regular file";
  }
  if (!open_regular_file(path)) {
    return errno_text(errno);
  }
  return std::nullopt;
}

std::string unreadable_text_cause(const std::string& path) {
  return fmt::format(
      "cannot read {}: {}", path,
      why_unreadable(path).value_or("A read failed, or it is over " + size_text(kMaxTableSize)));
}

std::string under(std::string_view root, std::string_view path) {
  while (root.ends_with('/')) {
    root.remove_suffix(1);
  }
  return fmt::format("{}{}{}", root, path.starts_with('/') ? "" : "/", path);
}

}  // namespace memprof::symbols
