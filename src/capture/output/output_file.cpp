#include "memprof/capture/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <thread>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/base/standard_streams.h"

namespace memprof::capture {
namespace {

constexpr const char* kPreviousSuffix = ".old";
constexpr const char* kUnfinishedSuffix = ".partial";
constexpr mode_t kPrivate = S_IRUSR | S_IWUSR;

bool leads_to(const std::string& path, int fd) {
  struct stat named{};
  struct stat opened{};
  return ::stat(path.c_str(), &named) == 0 && ::fstat(fd, &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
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

// Makes recorders take turns with the names in a folder, until the result is closed. Anyone may
// hold such a lock for any time, as `flock . memprof record` does, so the wait has an end.
Descriptor lock_folder(const std::filesystem::path& folder) {
  constexpr int kMostMilliseconds = 1000;
  Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int waited = 0; waited < kMostMilliseconds; ++waited) {
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return lock;
}

bool is_being_recorded(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return file && ::flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

// The first of PATH, PATH.1, PATH.2 and so on that nothing has. Lock the folder first.
std::string unused_name(const std::string& path) {
  std::string name = path;
  struct stat file{};
  for (unsigned number = 1; ::lstat(name.c_str(), &file) == 0; ++number) {
    name = fmt::format("{}.{}", path, number);
  }
  return name;
}

// The same with no lock: an empty file holds the name against any other program.
std::string claim_unused_name(const std::string& path) {
  while (true) {
    std::string name = unused_name(path);
    if (Descriptor(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kPrivate))) {
      return name;
    }
    if (const int error_number = errno; error_number != EEXIST) {
      throw file_error("write " + name, error_number);
    }
  }
}

void move_recording(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) {
    const int error_number = errno;
    throw file_error(fmt::format("move {} to {}", from, to), error_number);
  }
}

// Gives the new name, if there was such a recording.
std::optional<std::string> move_aside_if_running(const std::string& path) {
  if (!is_being_recorded(path)) {
    return std::nullopt;
  }
  std::string aside = unused_name(path);
  move_recording(path, aside);
  return aside;
}

}  // namespace

std::string copy_to_unused_name(int fd, const std::string& path) {
  const std::string name = claim_unused_name(path);
  try {
    DraftFile copy(name, kPrivate);
    struct stat file{};
    if (::fstat(fd, &file) != 0 || !copy.copy_from(fd, static_cast<std::uint64_t>(file.st_size))) {
      throw file_error("read the recording", EIO);
    }
    copy.commit();
    return copy.target();
  } catch (const Error&) {
    ::unlink(name.c_str());
    throw;
  }
}

void check_unused_name(const std::string& path) {
  const DraftFile trial(unused_name(path), kPrivate);
}

OutputFile::OutputFile(const std::string& path) : name_(path) {
  struct stat file{};
  const bool exists = path != "-" && ::stat(path.c_str(), &file) == 0;
  // Also /dev/stdout, and a file that the shell redirected to.
  is_standard_output_ =
      path == "-" || (exists && !S_ISCHR(file.st_mode) && leads_to(path, STDOUT_FILENO));
  if (is_standard_output_ || (exists && !S_ISREG(file.st_mode))) {
    open_stream(path);
  } else {
    create_file(path);
  }
  // On a file system without locks, settle() still saves the recording.
  if (::fstat(fd(), &file) == 0 && S_ISREG(file.st_mode)) {
    ::flock(fd(), LOCK_EX | LOCK_NB);
  }
}

void OutputFile::open_stream(const std::string& path) {
  if (is_standard_output_) {
    name_ = "standard output";
  }
  const Descriptor opened(
      is_standard_output_ ? -1 : ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  stream_ = above_standard_streams(is_standard_output_ ? STDOUT_FILENO : opened.get());
  if (!stream_) {
    const int error_number = errno;
    throw file_error("write " + name_, error_number);
  }
  if (::isatty(fd()) != 0) {
    throw Error("a recording is binary data, and " + name_ + " is a terminal",
                "pipe it (memprof record -o - ... | memprof report -i -), or give -o a file");
  }
}

void OutputFile::create_file(const std::string& path) {
  const std::string target = file_.emplace(path, kPrivate).target();
  check_replaceable(target, file_->folder());
  if (holds_data(target)) {
    check_replaceable(target + kPreviousSuffix, file_->folder());
  }
}

std::optional<std::string> OutputFile::publish() {
  if (is_stream()) {
    return std::nullopt;
  }
  const std::string path = file_->target();
  const std::string previous = path + kPreviousSuffix;
  const Descriptor turn = lock_folder(file_->folder());
  std::optional<std::string> running = move_aside_if_running(path);
  if (holds_data(path)) {
    running = move_aside_if_running(previous);
    move_recording(path, previous);
    displaced_previous_ = true;
  }
  try {
    file_->commit();
  } catch (const Error&) {
    if (displaced_previous_) {
      std::rename(previous.c_str(), path.c_str());
    }
    throw;
  }
  published_ = above_standard_streams(Descriptor(::open(path.c_str(), O_PATH | O_CLOEXEC)).get());
  return running;
}

std::optional<std::string> OutputFile::find_file() const {
  namespace fs = std::filesystem;
  std::error_code unknown;
  const fs::path now = fs::read_symlink(descriptor_path(published_.get()), unknown);
  const fs::path beside = file_->target().parent_path() / now.filename();
  for (const fs::path& path : {fs::path(name_), file_->target(), beside, now}) {
    if (leads_to(path, fd())) {
      return path;
    }
  }
  return std::nullopt;
}

// A deleted file can be read for as long as it is open, but never be given a name again.
std::string OutputFile::restore_file() const {
  try {
    return copy_to_unused_name(fd(), file_->target());
  } catch (const Error& failure) {
    throw Error(fmt::format("{} was deleted during the recording; {}", name_, failure.what()),
                "record again, with -o in a folder that nothing cleans");
  }
}

void OutputFile::settle() {
  Descriptor turn;
  if (!is_stream()) {
    turn = lock_folder(file_->folder());
    const std::optional<std::string> found = find_file();
    name_ = found ? *found : restore_file();
  }
  ::flock(fd(), LOCK_UN);
}

std::optional<std::string> OutputFile::withdraw() {
  if (is_stream()) {
    return std::nullopt;
  }
  const std::string path = file_->target();
  const Descriptor turn = lock_folder(file_->folder());
  std::string unfinished = path + kUnfinishedSuffix;
  // If a later recording has the name, the previous one is no longer ours to put back.
  if (!displaced_previous_ || !leads_to(path, fd()) ||
      std::rename(path.c_str(), unfinished.c_str()) != 0) {
    return find_file();
  }
  std::rename((path + kPreviousSuffix).c_str(), path.c_str());
  return unfinished;
}

}  // namespace memprof::capture
