#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "memprof/abi/task_records.h"
#include "memprof/base/descriptor.h"
#include "memprof/host/host_paths.h"
#include "memprof/symbols/elf_file.h"

namespace memprof::capture {

// Finds the files behind mappings. A program may unlink a library as soon as it has loaded it, or
// load it from a memfd, and the record of the mapping is read later. So files can be held open,
// and are then found without a path. Copies share what is held, and any thread may call them.
class MappedFiles {
 public:
  MappedFiles(host::HostPaths paths = {});  // NOLINT(google-explicit-constructor)

  // Takes a descriptor of its own. When too many are held, files that still have a path give way.
  void hold(int fd) const;
  // Null unless the mapping's file is held.
  std::shared_ptr<const Descriptor> held(const abi::MmapRecord& mapping) const;

  // Offers each path that may lead to the file of a mapping that process `pid` has, best first,
  // until one is taken. Any may be another file's.
  void search(const abi::MmapRecord& mapping, std::uint32_t pid,
              const std::function<bool(const std::string& path)>& take) const;
  // Nothing unless the very file that was mapped is found.
  std::optional<symbols::ElfFile> open(const abi::MmapRecord& mapping, std::uint32_t pid) const;

  const host::HostPaths& paths() const { return paths_; }

 private:
  struct HeldFile;
  struct HeldFiles;

  host::HostPaths paths_;
  std::shared_ptr<HeldFiles> held_;
};

// A file that replaces a deleted one often gets its inode number, but never its generation.
// True also where the generation is unknown.
bool has_mapped_generation(int fd, const abi::MmapRecord& mapping);

}  // namespace memprof::capture
