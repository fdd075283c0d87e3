#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memprof/access/history.h"
#include "memprof/heap/object_index.h"
#include "memprof/perfdata/thread_area.h"

namespace memprof::access {

// Which thread's stack or thread-local storage is at an address. The C library hands both on to
// later threads, so each holds only while its thread lives. Immutable, so threads may share it.
class ThreadAreas {
 public:
  struct Owned {
    perfdata::ThreadArea area;
    // A process's first thread is 1, and the others follow in the order that they started in.
    std::uint32_t thread_number = 0;
  };

  ThreadAreas(std::vector<TaskEvent> events, std::span<const perfdata::ThreadArea> areas);
  ThreadAreas(const ThreadAreas&) = delete;
  ThreadAreas& operator=(const ThreadAreas&) = delete;

  // Found::index is an index into all().
  timeline::Found find(std::uint32_t pid, std::uint64_t address, std::uint64_t clock) const {
    return index_.find(pid, address, clock);
  }
  std::span<const Owned> all() const { return owned_; }

 private:
  std::vector<Owned> owned_;
  perfdata::HeapNotes lifetimes_;  // an area comes and goes as an allocation does
  heap::ObjectIndex index_;
};

}  // namespace memprof::access
