#pragma once

#include <cstdint>

#include "runahead/runahead.h"
#include "runahead/timing.h"

// The evidence that a slow load's line was in another core's cache.
namespace memprof::runahead {

// A line that this thread has just loaded can only be slow again, or change, if another CPU stores
// to it. Gives the time that an access then takes, or else zero.
std::uint32_t time_if_taken_again(std::uint64_t address, const Calibration& calibration,
                                  decltype(&time_line) retime = time_line);

// One thread's view of the process's RecentWrites, which may be absent.
class WriteLog {
 public:
  WriteLog() = default;
  WriteLog(const Environment& environment, const void* thread, std::uint64_t now_ticks);

  void note_store(std::uint64_t address) const;
  // Whether a burst of another thread stored to this page lately.
  bool was_written_elsewhere(std::uint64_t address) const;

 private:
  RecentWrites* writes_ = nullptr;
  std::uint16_t thread_ = 0;
  std::uint32_t milliseconds_ = 0;
};

}  // namespace memprof::runahead
