#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "memprof/perfdata/heap_notes.h"
#include "window/task_history.h"

namespace memprof::capture {

// The heap objects that recent samples hit, and their stacks. Notes number both from the start of
// the recording, and each window numbers its own from zero.
class WindowHeap {
 public:
  void add(const perfdata::HeapNotes& notes);
  std::uint64_t matched_until() const { return summary_.matched_until; }
  // The matcher may yet prolong an object until `memory_ns` after its last hit, so those stay too.
  void forget_ended_before(std::uint64_t time, std::uint64_t memory_ns);

  // The objects of these processes that were alive at `since` or later. The stacks have no counts,
  // which only a whole run gives. The summary is of the whole run, since an allocation that was
  // skipped or lost long ago still lacks its name.
  perfdata::HeapNotes notes_of(const Pids& pids, std::uint64_t since) const;

 private:
  struct Numbered {
    std::uint64_t number;
    perfdata::HeapObject object;
  };

  perfdata::HeapSummary summary_;
  std::vector<Numbered> objects_;  // by number
  std::map<std::uint64_t, perfdata::HeapStack> stacks_;
  std::uint64_t next_object_ = 0;
  std::uint64_t next_stack_ = 0;
};

}  // namespace memprof::capture
