#include "memprof/symbols/source_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/symbols/system_source.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

// SQLite as one file is an eighth of this.
constexpr std::uint64_t kLargestSource = 64 << 20;

struct FolderMatch {
  std::string path;
  std::size_t length = 0;  // of the end of the recorded path that led to it
};

std::optional<FolderMatch> longest_match(std::string_view path,
                                         std::span<const std::string> folders) {
  while (!path.empty()) {
    for (const std::string& folder : folders) {
      const bool stays_inside = !path.starts_with('/') && !path.starts_with("../");
      if (std::string found = under(folder, path); stays_inside && !why_unreadable(found)) {
        return FolderMatch{std::move(found), path.size()};
      }
    }
    path.remove_prefix(std::min(path.find('/'), path.size() - 1) + 1);
  }
  return std::nullopt;
}

// Compilers skip a byte order mark, and end a line at LF, CR LF or a lone CR.
std::vector<std::string> source_lines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  text.remove_prefix(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  }
  return lines;
}

SourceText read_source(const std::string& path) {
  SourceText source{.path = path};
  struct stat status{};
  if (is_missing(path)) {
    source.why_not = "it is not on this machine";
  } else if (::stat(path.c_str(), &status) == 0 &&
             static_cast<std::uint64_t>(status.st_size) > kLargestSource) {
    source.why_not = "it is over " + size_text(kLargestSource);
  } else if (S_ISREG(status.st_mode) && status.st_size == 0) {
    source.why_not = "it is empty";  // or in /proc, where reading may wait or take something away
  } else if (const auto text = read_regular_file(path)) {
    source.lines = source_lines(*text);
    source.modified = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  } else {
    source.why_not = to_lower(why_unreadable(path).value_or("a read failed"));
  }
  return source;
}

}  // namespace

std::map<std::string, SourceText> read_source_files(std::span<const std::string> paths,
                                                    std::span<const std::string> folders) {
  std::map<std::string, FolderMatch> matches;
  for (const std::string& path : paths) {
    const bool is_installed = is_system_source(path) && is_present(path);
    if (auto match = is_installed ? std::nullopt : longest_match(path, folders)) {
      matches.emplace(path, std::move(*match));
    }
  }
  std::map<std::string, SourceText> sources;
  for (const std::string& path : paths) {
    const auto match = matches.find(path);
    const auto is_rival = [&](const auto& other) {
      return other.first != path && other.second.path == match->second.path &&
             other.second.length >= match->second.length;
    };
    const bool is_disputed = match != matches.end() && std::ranges::any_of(matches, is_rival);
    SourceText& source = sources[path];
    source = read_source(match != matches.end() && !is_disputed ? match->second.path : path);
    if (is_disputed && !source.why_not.empty()) {
      source.why_not += fmt::format(", and {} may be another of that name", match->second.path);
    }
  }
  return sources;
}

}  // namespace memprof::symbols
