#include "enrichers/mapped_build_ids.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "memprof/base/descriptor.h"
#include "memprof/base/draft_file.h"
#include "memprof/symbols/build_id.h"

namespace memprof::capture {

MappedBuildIds::MappedBuildIds(MappedFiles files) : files_(std::move(files)) {}

std::string MappedBuildIds::of(const abi::MmapRecord& mapping) {
  if (mapping.inode == 0 || !mapping.path.starts_with('/')) {
    return {};
  }
  const std::string* build_id = nullptr;
  files_.search(mapping, mapping.pid, [&](const std::string& path) {
    build_id = read_if_mapped(path, mapping);
    return build_id != nullptr;
  });
  return build_id != nullptr ? *build_id : "";
}

std::vector<MappedBuild> MappedBuildIds::builds() const {
  std::vector<MappedBuild> builds;
  builds.reserve(builds_.size());
  for (const auto& [mapping, build_id] : builds_) {
    builds.push_back({mapping.path, build_id, files_.held(mapping)});
  }
  return builds;
}

// Devices are not compared: on btrfs and overlayfs, stat's is not the one in the record.
const std::string* MappedBuildIds::read_if_mapped(const std::string& path,
                                                  const abi::MmapRecord& mapping) {
  const auto is_mapped = [&mapping](const struct stat& file) {
    return S_ISREG(file.st_mode) && file.st_ino == mapping.inode;
  };
  struct stat file{};
  if (::stat(path.c_str(), &file) != 0 || !is_mapped(file)) {  // opening a device may disturb it
    return nullptr;
  }
  const Descriptor fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!fd || ::fstat(fd.get(), &file) != 0 || !is_mapped(file) ||
      !has_mapped_generation(fd.get(), mapping)) {
    return nullptr;
  }
  const auto [entry, is_new] =
      known_.try_emplace({file.st_dev, file.st_ino, file.st_ctim.tv_sec, file.st_ctim.tv_nsec});
  if (is_new) {
    entry->second = symbols::read_build_id(descriptor_path(fd.get()));
    if (!entry->second.empty()) {
      files_.hold(fd.get());
      builds_.emplace_back(mapping, entry->second);
    }
  }
  return &entry->second;
}

}  // namespace memprof::capture
