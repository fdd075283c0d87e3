#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "file_format.h"
#include "memprof/base/descriptor.h"
#include "memprof/base/error.h"
#include "memprof/base/parallel.h"

namespace memprof::perfdata {

// Bytes that can be read at any offset. Every function may throw Error.
class InputFile {
 public:
  // "-" is standard input. A pipe is copied to a temporary file, unless it starts with
  // anything but the magic number: then only its start is, for the header's check to refuse.
  static InputFile open(const std::string& path, const Progress& progress);
  // An empty file with no name on disk, in TMPDIR.
  static InputFile temporary(std::string name);

  const std::string& name() const { return name_; }
  std::uint64_t size() const { return size_; }

  // Returns less than `into.size()` only at the end of the file.
  std::size_t read(std::uint64_t offset, std::span<std::byte> into) const;
  // The section is within the file.
  std::vector<std::byte> read(FileSection section) const;
  void append(Bytes bytes);

  Error damage(std::uint64_t offset, const std::string& what) const;

 private:
  InputFile(Descriptor fd, std::string name, std::uint64_t size);

  Descriptor fd_;
  std::string name_;
  std::uint64_t size_;
};

}  // namespace memprof::perfdata
