#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "enrichers/mapped_files.h"
#include "memprof/abi/task_records.h"
#include "memprof/base/memo.h"
#include "memprof/decode/access_finder.h"
#include "memprof/symbols/elf_file.h"
#include "memprof/symbols/frame_table.h"
#include "stream/live_tasks.h"

namespace memprof::capture {

// An open program or library, and all that has been worked out about its code.
class MappedCode {
 public:
  explicit MappedCode(symbols::ElfFile file);
  MappedCode(const MappedCode&) = delete;
  MappedCode& operator=(const MappedCode&) = delete;

  const symbols::FileStamp& stamp() const { return file_.stamp(); }
  // Of its segments. What is worked out about them takes about a third as much memory.
  std::uint64_t loaded_bytes() const;

  // The thread was interrupted at `ip`, whose byte is at `file_offset`.
  decode::RebuiltAccess rebuild(std::uint64_t file_offset, std::uint64_t ip, Bytes registers);
  unwind::FrameRule rule_at(std::uint64_t file_offset);

 private:
  symbols::ElfFile file_;
  symbols::FrameTable frames_;
  Memo<unwind::FrameRule> rules_;
  std::optional<decode::AccessFinder> finder_;  // absent for an instruction set that has no decoder
};

// Whether a mapping's code is a file's, rather than written at run time.
bool has_code_of_file(const abi::MmapRecord& mapping);

// Opens the files behind mappings. Processes that map the same file share the work done on it.
class CodeFiles {
 public:
  // A build starts the same few programs again and again, so files outlive their processes. The
  // latest such idle files are kept, until they come to either limit.
  static constexpr std::size_t kIdleFilesKept = 64;
  static constexpr std::uint64_t kIdleBytesKept = 192 << 20;

  explicit CodeFiles(MappedFiles files, std::uint64_t idle_bytes_kept = kIdleBytesKept)
      : files_(std::move(files)), idle_bytes_kept_(idle_bytes_kept) {}

  // Null unless the very file that was mapped is found. `pid` is a process that has the mapping.
  MappedCode* code_of(ExecutableMapping& mapping, std::uint32_t pid);

 private:
  std::shared_ptr<MappedCode> open(const abi::MmapRecord& mapping, std::uint32_t pid);
  std::shared_ptr<MappedCode> share(symbols::ElfFile file);
  void forget_idle_files();

  MappedFiles files_;
  std::uint64_t idle_bytes_kept_;
  std::vector<std::shared_ptr<MappedCode>> recent_;  // the last opened is last
  std::shared_ptr<MappedCode> vdso_;
};

}  // namespace memprof::capture
