#pragma once

#include <string>
#include <vector>

#include "debuginfod.h"
#include "memprof/symbols/binary.h"
#include "memprof/symbols/locate.h"

namespace memprof::symbols {

// The places that hold a binary's files, under each of the roots that it may be found in.
class FileStores {
 public:
  // `process_root` is where a process in another mount namespace sees "/", or empty.
  explicit FileStores(const SearchPaths& paths, const std::string& process_root = "");

  const std::vector<std::string>& roots() const { return roots_; }
  std::vector<std::string> under_each_root(const std::string& path) const;
  // Where the file with this build id would be kept. Empty if it is not a possible id.
  std::vector<std::string> debug_files(const std::string& build_id) const;
  std::vector<std::string> cached(const std::string& build_id, const std::string& name) const;
  // Neither a file nor a fault, unless the user has allowed debuginfod.
  FoundFile fetch(ServedFile kind, const std::string& build_id) const;

 private:
  std::vector<std::string> roots_;
  std::string perf_cache_;
  bool use_debuginfod_;
};

// Adds the debug file and the dwz supplement that belong to `image`, where they can be found, and
// says where its split units may be. `recorded_path` is where the image was when it ran.
BinaryFiles with_debug_files(ElfFile image, const std::string& recorded_path,
                             const FileStores& stores);

}  // namespace memprof::symbols
