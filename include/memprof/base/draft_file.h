#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "memprof/base/descriptor.h"

namespace memprof {

// The next contents of a file, which take its place in one step. Until commit() the folder is as it
// was. Where the file system allows, the draft has no name, so not even a kill leaves it behind.
// Any call may throw Error.
class DraftFile {
 public:
  // If `path` is a symbolic link, that stays and the file that it names is replaced. The umask
  // applies to `mode`.
  DraftFile(const std::string& path, mode_t mode);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  // Open for reading and writing, also after commit().
  int fd() const { return fd_.get(); }
  // Opens the draft again, until commit().
  std::string path() const;
  const std::filesystem::path& target() const { return target_; }
  std::filesystem::path folder() const;

  // Copies the first `size` bytes of another file, a piece at a time. Before each piece, `goes_on`
  // is told how many bytes are left. False if it says no, or if the file is shorter.
  bool copy_from(int source, std::uint64_t size,
                 const std::function<bool(std::uint64_t bytes_left)>& goes_on = {});
  void commit();

 private:
  void take_hidden_name(const std::function<bool(const char*)>& create);

  std::string name_;
  std::filesystem::path target_;
  Descriptor fd_;
  std::string hidden_path_;  // while it has a name, and that is not the target's
};

// Whether `path` leads to a file that is open already, as /dev/stdout and /dev/fd/3 do.
bool names_a_descriptor(const std::string& path);

// $TMPDIR, or else /tmp.
std::string temporary_folder();

// The link in procfs that leads to an open file.
std::string descriptor_path(int fd);

}  // namespace memprof
