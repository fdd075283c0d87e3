#include "memprof/capture/kept_binaries.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <tuple>
#include <vector>

#include <fmt/format.h>

#include "memprof/base/draft_file.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"

namespace memprof::capture {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUseOtherFolder =
    "set XDG_CACHE_HOME to a folder of your own, or pass -N to keep none";
constexpr const char* kWasReplaced =
    "it was deleted or rebuilt during the recording; put that build in a folder for --symfs";
constexpr const char* kWasStopped =
    "memprof was told to stop; before a rebuild, copy it to a folder for --symfs";

// The copies of one recording.
struct CopyBudget {
  std::uint64_t room = 0;
  std::function<bool()> was_stopped;
  std::uint64_t room_after_stop = kMostKeptBytesAfterStop;
  bool has_grown = false;
};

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

std::string original_of(const MappedBuild& build) {
  return build.file ? descriptor_path(build.file->get()) : build.path;
}

// Gives why it failed.
std::optional<std::string> copy_build(const MappedBuild& build, std::uint64_t size,
                                      const fs::path& copy, CopyBudget& budget) {
  const Descriptor original(::open(original_of(build).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!original) {
    return errno_text(errno) + "; make it readable, or pass -N to keep none";
  }
  std::uint64_t left_at_stop = 0;
  const auto goes_on = [&](std::uint64_t bytes_left) {
    if (left_at_stop == 0 && budget.was_stopped && budget.was_stopped()) {
      left_at_stop = bytes_left;
    }
    return left_at_stop <= budget.room_after_stop;
  };
  try {
    DraftFile draft(copy, S_IRUSR | S_IWUSR);
    const bool is_whole = draft.copy_from(original.get(), size, goes_on);
    if (left_at_stop > budget.room_after_stop) {
      return kWasStopped;
    }
    budget.room_after_stop -= left_at_stop;
    if (!is_whole || symbols::read_build_id(draft.path()) != build.build_id) {
      return kWasReplaced;
    }
    draft.commit();
  } catch (const Error& failure) {
    return fmt::format("{}; {}", failure.what(), kUseOtherFolder);
  }
  budget.has_grown = true;
  return std::nullopt;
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

// Gives why it failed.
std::optional<std::string> keep_build(const MappedBuild& build, const std::string& folder,
                                      CopyBudget& budget) {
  if (!make_own_folder(folder)) {
    return fmt::format("{} cannot be made, or is another user's; {}",
                       folder.empty() ? "~/.cache/memprof" : folder, kUseOtherFolder);
  }
  const bool is_gone = build.file && symbols::read_build_id(build.path) != build.build_id;
  const fs::path copy = is_gone ? symbols::deleted_binary_path(folder, build.build_id)
                                : symbols::kept_binary_path(folder, build.build_id);
  std::error_code error;
  const bool is_kept = fs::exists(copy, error);
  const std::uint64_t size = fs::file_size(is_kept ? copy : fs::path(original_of(build)), error);
  if (error) {
    return kWasReplaced;
  }
  if (size > budget.room) {
    return fmt::format(
        "its {} exceed the {} left for this recording; before a rebuild, copy it to a folder for "
        "--symfs",
        size_text(size), size_text(budget.room));
  }
  budget.room -= size;
  auto failure = is_kept ? std::nullopt : copy_build(build, size, copy, budget);
  fs::last_write_time(copy, fs::file_time_type::clock::now(), error);
  return failure;
}

}  // namespace

std::optional<std::string> keep_binaries(std::span<const MappedBuild> builds,
                                         const std::string& folder, std::uint64_t most_bytes,
                                         const std::function<bool()>& was_stopped) {
  // Half, so that the recording to compare this one with keeps its copies too.
  CopyBudget budget{.room = most_bytes / 2, .was_stopped = was_stopped};
  std::vector<std::pair<std::string_view, std::string>> failures;
  for (const MappedBuild& build : builds) {
    if (belongs_to_distribution(build.path)) {
      continue;
    }
    if (auto failure = keep_build(build, folder, budget)) {
      failures.emplace_back(build.path, std::move(*failure));
    }
  }
  if (budget.has_grown) {
    remove_oldest_copies(folder, most_bytes);
  }
  if (failures.empty()) {
    return std::nullopt;
  }
  return fmt::format("kept no copy of {}{} for diff to use after a rebuild: {}",
                     failures.front().first,
                     failures.size() == 1 ? "" : fmt::format(" (and {} more)", failures.size() - 1),
                     failures.front().second);
}

}  // namespace memprof::capture
