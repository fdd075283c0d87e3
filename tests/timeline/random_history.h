#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "memprof/timeline/timeline.h"

namespace memprof::test {

// Few of each, so that mappings overlap and ids are reused all the time.
inline constexpr std::uint32_t kHistoryTasks = 6;
inline constexpr std::uint64_t kHistoryPages = 40;
inline constexpr std::uint64_t kHistoryBase = 0x1f0000;  // so the pages straddle a 2 MiB boundary
inline constexpr std::uint64_t kHistoryLength = 200;

// Mappings, renames, execs, forks and new threads, in no order of time. Some share a time.
std::vector<timeline::Change> random_changes(std::mt19937_64& random);

// The obvious way to know what is where: apply each change in order, and copy everything on a fork.
class NaiveMachine {
 public:
  struct Page {
    std::string path;
    std::uint64_t file_offset;
  };

  explicit NaiveMachine(std::vector<timeline::Change> changes);

  // Time only moves forward.
  void advance_to(std::uint64_t time);
  std::optional<Page> page_at(std::uint32_t pid, std::uint64_t address);
  std::optional<std::string> name_of(std::uint32_t tid) { return names_[tid]; }

 private:
  void apply(const abi::MmapRecord& mmap);
  void apply(const abi::CommRecord& comm);
  void apply(const abi::TaskRecord& fork);

  std::vector<timeline::Change> changes_;
  std::size_t applied_ = 0;
  std::map<std::uint32_t, std::map<std::uint64_t, Page>> pages_;
  std::map<std::uint32_t, std::optional<std::string>> names_;
};

}  // namespace memprof::test
