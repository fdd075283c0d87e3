#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "memprof/base/descriptor.h"

namespace memprof::capture {

// Where a recording goes. A file is written under a temporary name until publish(), so a recording
// that never starts leaves the folder as it was. Anything else is a stream, written in place.
class OutputFile {
 public:
  // "-" is standard output. Waits for a reader if `path` is a FIFO. Throws Error.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  int fd() const { return fd_.get(); }
  const std::string& name() const { return name_; }
  bool is_stream() const { return path_.empty(); }
  bool is_standard_output() const { return is_standard_output_; }

  // Gives the file its name, with ".old" added to that of the recording that had it.
  void publish();
  // For a published file that could not be finished: gives the previous recording its name back.
  // Says where the unfinished one is, unless it is a stream.
  std::optional<std::string> withdraw();

 private:
  void open_stream(const std::string& path);
  void create_beside(const std::filesystem::path& path);

  std::string name_;
  Descriptor fd_;
  bool is_standard_output_ = false;
  std::string path_;
  std::string temporary_path_;  // empty once published
  bool displaced_previous_ = false;
};

}  // namespace memprof::capture
