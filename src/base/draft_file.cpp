#include "memprof/base/draft_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/base/standard_streams.h"

namespace memprof {
namespace {

constexpr std::size_t kMostLinksFollowed = 40;  // as by the kernel
constexpr std::uint64_t kCopyPieceBytes = 1 << 20;

std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// `path`, and then what each symbolic link names. The last need not exist.
std::vector<std::filesystem::path> link_chain(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> chain{path};
  while (chain.size() <= kMostLinksFollowed) {
    std::error_code not_a_link;
    const auto next = std::filesystem::read_symlink(chain.back(), not_a_link);
    if (not_a_link) {
      break;
    }
    chain.push_back(chain.back().parent_path() / next);
  }
  return chain;
}

}  // namespace

DraftFile::DraftFile(const std::string& path, mode_t mode) : name_(path) {
  // The kernel goes first, to refuse a loop, or another user's link in a shared folder.
  if (struct stat file{}; ::stat(path.c_str(), &file) != 0 && errno != ENOENT) {
    throw file_error("write " + name_, errno);
  }
  target_ = link_chain(path).back();
  const auto create = [&](const char* where, int flags) {
    const Descriptor created(::open(where, flags | O_RDWR | O_CLOEXEC, mode));
    fd_ = above_standard_streams(created.get());
    return static_cast<bool>(created);
  };
  // Only procfs can give a name to a file that has none.
  if (!create(folder().c_str(), O_TMPFILE) || ::access(this->path().c_str(), F_OK) != 0) {
    take_hidden_name([&](const char* hidden) { return create(hidden, O_CREAT | O_EXCL); });
  }
  if (!fd_) {
    ::unlink(hidden_path_.c_str());
    throw file_error("write " + name_, EMFILE);
  }
}

DraftFile::~DraftFile() {
  if (!hidden_path_.empty()) {
    ::unlink(hidden_path_.c_str());
  }
}

std::string DraftFile::path() const {
  return hidden_path_.empty() ? descriptor_path(fd()) : hidden_path_;
}

std::filesystem::path DraftFile::folder() const { return folder_of(target_); }

void DraftFile::take_hidden_name(const std::function<bool(const char*)>& create) {
  for (unsigned attempt = 0; hidden_path_.empty(); ++attempt) {
    const std::string hidden = folder() / fmt::format(".memprof-{}-{}", ::getpid(), attempt);
    if (create(hidden.c_str())) {
      hidden_path_ = hidden;
    } else if (const int error_number = errno; error_number != EEXIST) {
      throw file_error("write " + name_, error_number);
    }
  }
}

bool DraftFile::copy_from(int source, std::uint64_t size,
                          const std::function<bool(std::uint64_t)>& goes_on) {
  std::vector<std::byte> piece;
  for (std::uint64_t done = 0; done < size; done += piece.size()) {
    piece.resize(std::min(size - done, kCopyPieceBytes));
    if ((goes_on && !goes_on(size - done)) ||
        read_at(source, piece, done, "the original of " + name_) != piece.size()) {
      return false;
    }
    write_all_at(fd(), piece, done, name_);
  }
  return true;
}

void DraftFile::commit() {
  // A link cannot replace a file, and a rename can.
  const std::string nameless = descriptor_path(fd());
  take_hidden_name([&](const char* hidden) {
    return ::linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, hidden, AT_SYMLINK_FOLLOW) == 0;
  });
  if (std::rename(hidden_path_.c_str(), target_.c_str()) != 0) {
    const int error_number = errno;
    throw file_error("replace " + name_, error_number);
  }
  hidden_path_.clear();
}

bool names_a_descriptor(const std::string& path) {
  return std::ranges::any_of(link_chain(path), [](const std::filesystem::path& step) {
    struct statfs system{};
    return ::statfs(folder_of(step).c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
  });
}

std::string temporary_folder() {
  const char* const chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

std::string descriptor_path(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

}  // namespace memprof
