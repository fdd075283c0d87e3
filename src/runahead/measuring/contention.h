#pragma once

#include <cstdint>
#include <optional>

#include "memprof/runahead/runahead.h"
#include "runahead/measuring/timing.h"

// The evidence that a slow load's line was in another core's cache.
namespace memprof::runahead {

// The two threads of one core share its caches, so a line that they fight over is never slow to
// load. It keeps changing, and each access waits about this long for the other thread's.
inline constexpr std::uint32_t kSiblingCycles = 54;

struct LineContention {
  std::uint32_t cycles = 0;  // that an access takes, or zero if the line is not contended
  bool is_by_sibling = false;
};

// A line that this thread has just loaded can only be slow again, or change, if another CPU stores
// to it.
LineContention watch_line(std::uint64_t address, const Calibration& calibration,
                          decltype(&time_line) retime = time_line);

// A thread that keeps loading a line which another core keeps taking from it.
struct Reader {
  std::uint32_t cycles;    // that the line takes to come
  std::uint32_t interval;  // in instructions
};

// One thread's view of the process's RecentSharing, which may be absent.
class SharingLog {
 public:
  SharingLog() = default;
  SharingLog(const Environment& environment, const void* thread, std::uint64_t now_cycles);

  void note_store(std::uint64_t address) const;
  // Whether a burst of another thread stored to this page lately.
  bool was_written_elsewhere(std::uint64_t address) const;

  // A reader leaves the writer a copy of the line, so the writer's loads hit while each of its
  // stores must wait to own it again. Only the reader can see that.
  void note_reader(std::uint64_t address, Reader reader) const;
  std::optional<Reader> reader_elsewhere(std::uint64_t address) const;

 private:
  std::uint64_t stamp_of(std::uint64_t place) const;

  RecentSharing* sharing_ = nullptr;
  std::uint16_t thread_ = 0;
  std::uint32_t milliseconds_ = 0;
};

}  // namespace memprof::runahead
