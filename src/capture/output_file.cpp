#include "memprof/capture/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "memprof/base/error.h"
#include "memprof/base/standard_streams.h"

namespace memprof::capture {
namespace {

constexpr const char* kPreviousSuffix = ".old";
constexpr const char* kUnfinishedSuffix = ".partial";

// True of /dev/stdout, and of a file that the shell redirected to.
bool is_also_standard_output(const struct stat& file) {
  struct stat out{};
  return !S_ISCHR(file.st_mode) && ::fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file.st_dev &&
         out.st_ino == file.st_ino;
}

bool holds_data(const std::string& path) {
  struct stat file{};
  return ::stat(path.c_str(), &file) == 0 && file.st_size > 0;
}

// The renames come after the command has started, so what would fail them is looked for now.
void check_replaceable(const std::string& path, const std::filesystem::path& folder) {
  struct stat file{};
  struct stat parent{};
  if (::lstat(path.c_str(), &file) != 0 || ::stat(folder.c_str(), &parent) != 0) {
    if (errno != ENOENT) {
      throw file_error("write " + path, errno);
    }
    return;
  }
  if (S_ISDIR(file.st_mode)) {
    throw Error("cannot keep the previous recording: " + path + " is a folder",
                "move it, or choose another path with -o");
  }
  const uid_t user = ::geteuid();
  if ((parent.st_mode & S_ISVTX) != 0 && user != 0 && user != file.st_uid &&
      user != parent.st_uid) {
    throw Error("cannot replace " + path + ": it belongs to another user",
                "choose another path with -o");
  }
}

}  // namespace

OutputFile::OutputFile(const std::string& path) : name_(path) {
  struct stat file{};
  const bool exists = path != "-" && ::stat(path.c_str(), &file) == 0;
  is_standard_output_ = path == "-" || (exists && is_also_standard_output(file));
  if (is_standard_output_ || (exists && !S_ISREG(file.st_mode))) {
    open_stream(path);
    return;
  }
  // A symbolic link stays, and the file that it names is replaced.
  std::error_code error;
  const bool linked = exists && std::filesystem::is_symlink(path, error);
  const auto target =
      linked ? std::filesystem::canonical(path, error) : std::filesystem::path(path);
  if (error) {
    throw file_error("write " + name_, error.value());
  }
  create_beside(target);
}

OutputFile::~OutputFile() {
  if (!temporary_path_.empty()) {
    ::unlink(temporary_path_.c_str());
  }
}

void OutputFile::open_stream(const std::string& path) {
  if (is_standard_output_) {
    name_ = "standard output";
  }
  const Descriptor opened(
      is_standard_output_ ? -1 : ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  fd_ = above_standard_streams(is_standard_output_ ? STDOUT_FILENO : opened.get());
  if (!fd_) {
    const int error_number = errno;
    throw file_error("write " + name_, error_number);
  }
  if (::isatty(fd_.get()) != 0) {
    throw Error("a recording is binary data, and " + name_ + " is a terminal",
                "pipe it (memprof record -o - ... | memprof report -i -), or give -o a file");
  }
}

void OutputFile::create_beside(const std::filesystem::path& path) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  path_ = path;
  check_replaceable(path_, folder);
  if (holds_data(path_)) {
    check_replaceable(path_ + kPreviousSuffix, folder);
  }
  std::string temporary = folder / ".memprof-XXXXXX";
  const Descriptor created(::mkostemp(temporary.data(), O_CLOEXEC));  // with mode 0600
  fd_ = above_standard_streams(created.get());
  if (!fd_) {
    const int error_number = errno;
    if (created) {
      ::unlink(temporary.c_str());
    }
    throw file_error("write " + name_, error_number);
  }
  temporary_path_ = temporary;
}

void OutputFile::publish() {
  if (is_stream()) {
    return;
  }
  const std::string previous = path_ + kPreviousSuffix;
  const bool displaces = holds_data(path_);
  displaced_previous_ = displaces && std::rename(path_.c_str(), previous.c_str()) == 0;
  if (displaces != displaced_previous_ ||
      std::rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    const int error_number = errno;
    if (displaced_previous_) {
      std::rename(previous.c_str(), path_.c_str());
    }
    throw file_error("replace " + name_, error_number);
  }
  temporary_path_.clear();
}

std::optional<std::string> OutputFile::withdraw() {
  if (is_stream() || !temporary_path_.empty()) {
    return std::nullopt;
  }
  std::string unfinished = path_ + kUnfinishedSuffix;
  if (!displaced_previous_ || std::rename(path_.c_str(), unfinished.c_str()) != 0) {
    return name_;
  }
  std::rename((path_ + kPreviousSuffix).c_str(), path_.c_str());
  return unfinished;
}

}  // namespace memprof::capture
