#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "memprof/abi/record.h"
#include "memprof/abi/task_records.h"

namespace memprof::capture {

class MappedCode;

// One executable mapping as the kernel reported it. Forked processes share it.
struct CodeMapping {
  abi::MmapRecord record;
  // Looked for at the first sample, and null if that failed.
  std::optional<std::shared_ptr<MappedCode>> code;
};

// The executable mappings of each live process, as of the last record. Other mappings do not
// matter: no code runs in one until a new record makes it executable.
class CodeMappings {
 public:
  void observe(abi::RecordView record);

  // Valid until the next observe().
  CodeMapping* find(std::uint32_t pid, std::uint64_t address);

 private:
  // The part of a mapping that no later one has replaced.
  struct Piece {
    std::uint64_t end = 0;
    std::shared_ptr<CodeMapping> mapping;
  };
  using Pieces = std::map<std::uint64_t, Piece>;  // by start

  struct Process {
    Pieces pieces;
    std::unordered_set<std::uint32_t> threads;
  };

  void on_mmap(abi::MmapRecord mmap);
  void on_comm(const abi::CommRecord& comm);
  void on_fork(const abi::TaskRecord& fork);
  void on_exit(const abi::TaskRecord& exit);

  std::unordered_map<std::uint32_t, Process> processes_;
};

}  // namespace memprof::capture
