#include "memprof/capture/kept_binaries.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <tuple>
#include <vector>

#include <fmt/core.h>

#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"

namespace memprof::capture {
namespace {

namespace fs = std::filesystem;

bool belongs_to_distribution(const std::string& path) {
  constexpr auto kFolders = std::to_array<std::string_view>(
      {"/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/nix/store/", "/snap/"});
  return !path.starts_with("/usr/local/") &&
         std::ranges::any_of(kFolders, [&](auto folder) { return path.starts_with(folder); });
}

// Under sudo, HOME may be another user's, who could not remove what root left there.
bool make_own_folder(const fs::path& folder) {
  struct stat status{};
  if (::stat(folder.c_str(), &status) == 0) {
    return status.st_uid == ::geteuid();
  }
  return folder.is_absolute() && make_own_folder(folder.parent_path()) &&
         ::mkdir(folder.c_str(), S_IRWXU) == 0;
}

void copy_build(const MappedBuild& build, const fs::path& copy) {
  const fs::path draft = fmt::format("{}.{}", copy.string(), ::getpid());
  std::error_code error;
  // The file may have been rebuilt since it was mapped.
  if (fs::copy_file(build.path, draft, error) && symbols::read_build_id(draft) == build.build_id) {
    fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write, error);
    fs::rename(draft, copy, error);
  }
  fs::remove(draft, error);
}

void remove_oldest_copies(const fs::path& folder, std::uint64_t most_bytes) {
  std::error_code error;
  std::vector<std::tuple<fs::file_time_type, std::uint64_t, fs::path>> copies;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (const std::uint64_t size = entry.file_size(error); !error) {
      copies.emplace_back(entry.last_write_time(error), size, entry.path());
    }
  }
  std::ranges::sort(copies, std::greater());
  std::uint64_t bytes = 0;
  for (const auto& [time, size, path] : copies) {
    if (bytes += size; bytes > most_bytes) {
      fs::remove(path, error);
    }
  }
}

}  // namespace

void keep_binaries(std::span<const MappedBuild> builds, const std::string& folder,
                   std::uint64_t most_bytes) {
  // Half, so that the recording to compare this one with keeps its copies too.
  std::uint64_t room = most_bytes / 2;
  bool has_grown = false;
  for (const MappedBuild& build : builds) {
    std::error_code error;
    const std::uint64_t size = fs::file_size(build.path, error);
    if (error || size > room || belongs_to_distribution(build.path) || !make_own_folder(folder)) {
      continue;
    }
    room -= size;
    const fs::path copy = symbols::kept_binary_path(folder, build.build_id);
    if (!fs::exists(copy, error)) {
      copy_build(build, copy);
      has_grown = true;
    }
    fs::last_write_time(copy, fs::file_time_type::clock::now(), error);
  }
  if (has_grown) {
    remove_oldest_copies(folder, most_bytes);
  }
}

}  // namespace memprof::capture
