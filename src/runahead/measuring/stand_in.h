#pragma once

#include <cstdint>
#include <optional>

#include "memprof/abi/scan_detail.h"
#include "memprof/runahead/calibration.h"
#include "memprof/runahead/guarded.h"

namespace memprof::runahead {

// A native loop that loads lines, and does as much work for each as one of the program's. Its times
// are in the unit of abi::ScanDetail.
class StandIn {
 public:
  // Empty if the work is not known, or is too much.
  static std::optional<StandIn> of(const abi::ScanDetail& scan, bool uses_values,
                                   const Thresholds& thresholds);

  std::uint64_t hit_time() const { return hit_time_; }
  std::uint64_t line_time(std::uint64_t address, std::int64_t step, std::uint64_t lines) {
    return time(address, step, lines, work_);
  }
  // With no work.
  void load(std::uint64_t address, std::int64_t step, std::uint64_t lines) {
    time(address, step, lines, {});
  }
  // After a fault or an interrupt it loads no more, and its times say nothing.
  bool is_sound() const { return is_sound_; }

 private:
  StandIn(ScanWork work, bool uses_values, const Thresholds& thresholds);
  Guarded loop(std::uint64_t address, std::int64_t step, std::uint64_t count, ScanWork work) const {
    return uses_values_ ? memprof_time_scan(address, step, count, work)
                        : memprof_time_unused_scan(address, step, count, work);
  }
  std::uint64_t time(std::uint64_t address, std::int64_t step, std::uint64_t lines, ScanWork work);

  bool uses_values_;
  ScanWork work_;
  std::uint64_t slowest_line_cycles_;
  std::uint64_t clock_cycles_ = 0;
  std::uint64_t hit_time_ = 0;
  bool is_sound_ = true;
};

}  // namespace memprof::runahead
