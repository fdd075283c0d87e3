#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "enrichers/mapped_files.h"
#include "stream/live_tasks.h"

namespace memprof::capture {

// To get huge pages, a program may copy its text to anonymous or hugetlbfs memory at the same
// address. The records then show generated code there. This gives a mapping of the file to lay over
// each such stretch, so that all who read the records find its names and its instructions.
//
// The file's other segments say where its text belongs. But the kernel reports no munmap, so they
// may be those of a library that has gone, and whose place a JIT compiler has taken. A program is
// never unloaded. A library must be seen beside the new memory, in one reading of the maps.
class MovedText {
 public:
  // `tasks` must outlive this object.
  MovedText(LiveTasks& tasks, MappedFiles files) : tasks_(tasks), files_(std::move(files)) {}

  // In order of time, as `tasks` gets it.
  void add(const abi::MmapRecord& mapping, std::uint64_t time);
  // The mappings of one reading share a time, and any of them may be a segment that is needed. So
  // find() is to be called only before a later record is applied.
  bool waits_before(std::uint64_t time) const {
    return !waiting_.empty() && waiting_.back().time < time;
  }
  // Each has the time of the mapping that it covers.
  std::vector<DatedMapping> find();

 private:
  struct Layout {
    std::vector<symbols::Segment> segments;  // those with bytes in the file
    bool is_program = false;
  };

  const Layout& layout_of(const abi::MmapRecord& file, std::uint32_t pid);
  std::optional<abi::MmapRecord> text_in(const DatedMapping& memory, const RecordedSpace& space,
                                         const abi::MmapRecord& file);
  bool is_mapped_beside(const abi::MmapRecord& memory, const abi::MmapRecord& segment) const;

  LiveTasks& tasks_;
  MappedFiles files_;
  std::vector<DatedMapping> waiting_;
  std::map<std::tuple<std::string, std::uint64_t, std::uint64_t>, Layout>
      layouts_;  // by path, inode and its generation
};

}  // namespace memprof::capture
