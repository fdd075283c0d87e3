#include "input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/draft_file.h"

namespace memprof::perfdata {
namespace {

constexpr std::size_t kCopySize = 1 << 20;

Error temporary_file_error(const std::string& cause) {
  return {cause, "set TMPDIR to a writable folder with room for the whole recording"};
}

void copy_stream(int fd, InputFile& copy, const Progress& progress) {
  std::vector<std::byte> buffer(kCopySize);
  std::uint64_t magic = kMagic;
  while (magic == kMagic) {
    const ssize_t got = ::read(fd, buffer.data(), buffer.size());
    if (got == 0) {
      return;
    }
    if (got < 0 && errno != EINTR) {
      throw file_error("read " + copy.name(), errno);
    }
    copy.append(Bytes(buffer).first(got < 0 ? 0 : static_cast<std::size_t>(got)));
    copy.read(0, std::as_writable_bytes(std::span(&magic, 1)));
    if (progress) {
      progress("receiving", copy.size(), 0);
    }
  }
}

}  // namespace

InputFile::InputFile(Descriptor fd, std::string name, std::uint64_t size)
    : fd_(std::move(fd)), name_(std::move(name)), size_(size) {}

InputFile InputFile::open(const std::string& path, const Progress& progress) {
  const bool is_stdin = path == "-";
  std::string name = is_stdin ? "standard input" : path;
  Descriptor fd(is_stdin ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat status{};
  if (!fd && errno == ENOENT) {
    throw Error(fmt::format("there is no recording at {}", name),
                "check the path, or make one with 'memprof record -- PROGRAM'");
  }
  if (!fd || ::fstat(fd.get(), &status) != 0) {
    throw file_error("read " + name, errno);
  }
  if (S_ISREG(status.st_mode)) {
    return {std::move(fd), std::move(name), static_cast<std::uint64_t>(status.st_size)};
  }
  if (::isatty(fd.get()) != 0) {
    throw Error(fmt::format("{} is a terminal", name), "pipe a recording in, or use -i FILE");
  }
  InputFile copy = temporary(std::move(name));
  copy_stream(fd.get(), copy, progress);
  return copy;
}

InputFile InputFile::temporary(std::string name) {
  std::string path = temporary_folder() + "/memprof-XXXXXX";
  Descriptor fd(::mkostemp(path.data(), O_CLOEXEC));
  if (!fd) {
    throw temporary_file_error(file_error("make a file in " + temporary_folder(), errno).what());
  }
  ::unlink(path.c_str());
  return {std::move(fd), std::move(name), 0};
}

std::size_t InputFile::read(std::uint64_t offset, std::span<std::byte> into) const {
  return offset < size_ ? read_at(fd_.get(), into, offset, name_) : 0;
}

std::vector<std::byte> InputFile::read(FileSection section) const {
  std::vector<std::byte> bytes(section.size);
  bytes.resize(read(section.offset, bytes));
  return bytes;
}

void InputFile::append(Bytes bytes) {
  try {
    write_all(fd_.get(), bytes, "a temporary copy of " + name_);
  } catch (const Error& error) {
    throw temporary_file_error(error.what());
  }
  size_ += bytes.size();
}

Error InputFile::damage(std::uint64_t offset, const std::string& what) const {
  return {fmt::format("{} is damaged at byte {}: {}", name_, offset, what),
          "copy the file again from where it was recorded, or record anew"};
}

}  // namespace memprof::perfdata
