#pragma once

#include <optional>
#include <string>

#include "memprof/base/descriptor.h"
#include "memprof/base/draft_file.h"

namespace memprof::capture {

// Where a recording goes. A file is a draft until publish(), so a recording that never starts
// leaves the folder as it was. Anything else is a stream, written in place.
//
// Several recorders may be given one path, which goes to the last that starts. Each holds a lock on
// its file while it writes. A file that is locked never becomes FILE.old, where the next recorder
// would delete it: it is moved to FILE.1, FILE.2 and so on. Its own recorder finds it there in
// settle(), as it finds one that a user has moved or deleted.
class OutputFile {
 public:
  // "-" is standard output. Waits for a reader if `path` is a FIFO. Throws Error.
  explicit OutputFile(const std::string& path);

  int fd() const { return file_ ? file_->fd() : stream_.get(); }
  // As it was given, until settle() finds the file elsewhere.
  const std::string& name() const { return name_; }
  bool is_stream() const { return !file_; }
  bool is_standard_output() const { return is_standard_output_; }

  // Gives the file its name, with ".old" added to that of the finished recording that had it. If
  // one that is still being written had to make way, says where that is now. Throws Error.
  std::optional<std::string> publish();
  // For when nothing more will be written: sees that name() leads to the recording, which from now
  // on is a finished one. Throws Error if it was deleted and cannot be put back.
  void settle();
  // For a published file that could not be finished: gives the previous recording its name back.
  // Says where the unfinished one is, unless it is a stream or is gone.
  std::optional<std::string> withdraw();

 private:
  void open_stream(const std::string& path);
  void create_file(const std::string& path);
  std::optional<std::string> find_file() const;
  std::string restore_file() const;

  std::string name_;
  std::optional<DraftFile> file_;
  Descriptor stream_;
  Descriptor published_;  // opened by name, so that procfs follows its renames
  bool is_standard_output_ = false;
  bool displaced_previous_ = false;
};

// Copies the recording in `fd` to the first of PATH, PATH.1, PATH.2 and so on that nothing has, and
// gives that name. Throws Error.
std::string copy_to_unused_name(int fd, const std::string& path);
// Throws the Error that such a copy would, as far as that shows beforehand. Leaves nothing behind.
void check_unused_name(const std::string& path);

}  // namespace memprof::capture
