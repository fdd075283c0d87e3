#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "memprof/abi/task_records.h"
#include "memprof/timeline/overlay.h"

namespace memprof::timeline {

// A change to a task or its mappings. TaskRecord is a fork; exits change nothing, because a
// task's last samples may be stamped after its exit.
struct Change {
  std::uint64_t time = 0;
  std::variant<abi::MmapRecord, abi::CommRecord, abi::TaskRecord> record;
};

struct MappedFile {
  std::string path;  // or the kernel's name for what has none: "//anon", "[heap]"
  std::string build_id;
  std::uint64_t inode = 0;
  std::uint32_t pid = 0;     // the first process to map it
  std::uint64_t device = 0;  // major and minor, in the high and low half
};

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t file_offset = 0;  // of `start`
  std::uint64_t time = 0;
  std::uint32_t file = 0;
  std::uint32_t space = 0;
  // The executable mappings of the same path that came just before and just after this one. If
  // this is a segment of a loaded program or library, one of them is its code.
  std::uint32_t code_before = kNone;
  std::uint32_t code_after = kNone;
  bool executable = false;
  bool shared = false;  // MAP_SHARED: a write is seen by all that map the file
};

struct Thread {
  std::uint32_t pid = kNone;
  std::uint32_t name = kNone;  // for Timeline::thread_name
  Range times;                 // when the same holds
};

// One program of a process: from its fork or exec to the next under the same pid.
struct Program {
  std::uint32_t space = kNone;  // as Mapping has it
  Range times;
  // If it ran before the recording: when its process began, in nanoseconds since boot, or zero.
  std::uint64_t began_since_boot = 0;
};

// Threads, processes and mappings, at any moment of a recording. Each answer comes with the range
// over which it holds, for callers to cache. Immutable, so threads may share it.
class Timeline {
 public:
  // Changes with the same time take effect in the order given.
  explicit Timeline(std::vector<Change> changes);

  // Found::index is an index into mappings().
  Found find(std::uint32_t pid, std::uint64_t address, std::uint64_t time) const;
  Found find_in_kernel(std::uint64_t address, std::uint64_t time) const;
  // What showed nearest below `mapping` when that was made, or null.
  const Mapping* mapping_below(const Mapping& mapping) const;

  Program program(std::uint32_t pid, std::uint64_t time) const;
  Thread thread(std::uint32_t tid, std::uint64_t time) const;
  const std::string& thread_name(std::uint32_t name) const { return thread_names_[name]; }

  std::span<const Mapping> mappings() const { return mappings_; }
  std::span<const MappedFile> files() const { return files_; }
  bool is_in_kernel(const Mapping& mapping) const { return mapping.space == kKernelSpace; }

 private:
  class Replay;

  static constexpr std::uint32_t kKernelSpace = 0;

  // One life of an address space: from a fork or exec to the next under the same pid.
  struct Space {
    std::uint32_t parent = kNone;     // shows through where this has no mapping,
    std::uint32_t inherited_end = 0;  // with its mappings of a lower index than this
    std::vector<std::uint32_t> mappings;
    Overlay overlay;
    std::uint64_t began_since_boot = 0;
  };

  template <typename Value>
  struct Version {
    std::uint64_t time;
    Value value;
  };
  template <typename Value>
  using Versions = std::unordered_map<std::uint32_t, std::vector<Version<Value>>>;

  void shorten_ancestries();
  Found find_in_space(std::uint32_t space, std::uint64_t address, std::uint64_t time) const;

  std::vector<MappedFile> files_;
  std::vector<Mapping> mappings_;  // in order of time
  std::vector<Space> spaces_;
  std::vector<std::string> thread_names_;
  Versions<std::uint32_t> spaces_by_pid_;
  Versions<Thread> threads_by_tid_;
};

}  // namespace memprof::timeline
