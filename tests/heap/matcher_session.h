#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "memprof/channel/heap_records.h"
#include "memprof/heap/matcher.h"
#include "memprof/heap/object_index.h"

namespace memprof::test {

using channel::HeapKind;
using Log = std::vector<std::uint64_t>;

inline constexpr std::uint32_t kPid = 7;

inline void put(Log& log, channel::HeapHead head, const Log& words) {
  const auto head_words = std::bit_cast<std::array<std::uint64_t, 2>>(head);
  log.insert(log.end(), head_words.begin(), head_words.end());
  log.insert(log.end(), words.begin(), words.end());
}

// Plays the agents and the tracker, and keeps the notes as a reader of the file would.
class Session {
 public:
  explicit Session(const heap::MatcherOptions& options = {}) : matcher(options) {}

  heap::Matcher matcher;
  perfdata::HeapNotes notes;
  std::array<Log, 3> rings;
  std::uint64_t dropped = 0;

  void log(std::uint64_t time, HeapKind kind, const Log& words, std::uint32_t pid = kPid,
           std::size_t ring = 0) {
    put(rings[ring], {kind, 1, 0, pid, time}, words);
  }

  void pass(std::uint64_t time) {
    for (std::size_t ring = 0; ring < rings.size(); ++ring) {
      matcher.add_records(ring, std::exchange(rings[ring], {}), {time, time});
    }
    matcher.end_pass({time, time, dropped});
    take_notes();
  }

  void finish(std::uint64_t time = 1'000'000) {
    pass(time);
    matcher.finish();
    take_notes();
  }

  // Zero if nothing was there.
  std::uint64_t size_at(std::uint64_t address, std::uint64_t time, std::uint32_t pid = kPid) const {
    const std::uint32_t found = heap::ObjectIndex(notes).find(pid, address, time).index;
    return found == timeline::kNone ? 0 : notes.objects[found].size;
  }

 private:
  void take_notes() {
    const perfdata::HeapNotes more = matcher.take_notes();
    notes.summary = more.summary;
    notes.stacks.insert(notes.stacks.end(), more.stacks.begin(), more.stacks.end());
    notes.objects.insert(notes.objects.end(), more.objects.begin(), more.objects.end());
    for (const auto& [object, until] : more.ends) {
      notes.objects.at(object).until = until;
    }
    for (const std::uint64_t stack : more.partial_stacks) {
      notes.stacks.at(stack).is_partial = true;
    }
    for (const auto& [stack, counts] : more.counts) {
      notes.stacks.at(stack).counts = counts;
    }
    for (const auto& [stack, smallest, largest] : more.sizes) {
      notes.stacks.at(stack).smallest_size = smallest;
      notes.stacks.at(stack).largest_size = largest;
    }
  }
};

}  // namespace memprof::test
