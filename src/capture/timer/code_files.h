#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "memprof/abi/task_records.h"
#include "memprof/host/host_paths.h"
#include "timer/mapped_code.h"

namespace memprof::capture {

// Whether a mapping's code is a file's, rather than written at run time.
bool has_code_of_file(const abi::MmapRecord& mapping);

// Opens the files behind mappings. Processes that map the same file share the work done on it.
class CodeFiles {
 public:
  explicit CodeFiles(host::HostPaths paths) : paths_(std::move(paths)) {}

  // Null unless the very file that was mapped is found. `pid` is a process that has the mapping.
  std::shared_ptr<MappedCode> open(const abi::MmapRecord& mapping, std::uint32_t pid);

 private:
  std::optional<symbols::ElfFile> find_file(const abi::MmapRecord& mapping,
                                            std::uint32_t pid) const;
  std::shared_ptr<MappedCode> share(symbols::ElfFile file);

  host::HostPaths paths_;
  std::vector<std::shared_ptr<MappedCode>> recent_;  // the last opened is last
  std::shared_ptr<MappedCode> vdso_;
};

}  // namespace memprof::capture
