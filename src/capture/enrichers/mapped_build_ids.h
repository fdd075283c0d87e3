#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "enrichers/mapped_files.h"
#include "memprof/abi/task_records.h"
#include "memprof/capture/kept_binaries.h"

namespace memprof::capture {

// Reads the build ids of the files that processes map. The kernel can supply them itself, but only
// from Linux 5.12, only while the file's first page is cached, and in place of the inode in every
// record, those of data included.
class MappedBuildIds {
 public:
  explicit MappedBuildIds(MappedFiles files);

  // Empty if the file has none, or if the one that was mapped can no longer be found.
  std::string of(const abi::MmapRecord& mapping);
  // Each that has been given, in the order first seen.
  std::vector<MappedBuild> builds() const;
  std::size_t build_count() const { return builds_.size(); }

 private:
  // Device, inode and time of last change.
  using FileVersion = std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t>;

  const std::string* read_if_mapped(const std::string& path, const abi::MmapRecord& mapping);

  MappedFiles files_;
  std::map<FileVersion, std::string> known_;
  std::vector<std::pair<abi::MmapRecord, std::string>> builds_;  // its first mapping, and its id
};

}  // namespace memprof::capture
