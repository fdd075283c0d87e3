#include "heap/heap_clock.h"

#include <cmath>
#include <utility>

#include "memprof/channel/heap_records.h"
#include "memprof/host/system_files.h"
#include "raw_clock.h"

namespace memprof::capture {
namespace {

constexpr std::uint64_t kSlopeBaselineNs = 1'000'000'000;

}  // namespace

channel::HeapClock choose_heap_clock(const host::HostPaths& paths, const backend::EventPlan& plan) {
  const auto source =
      host::read_text(paths.sys() / "devices/system/clocksource/clocksource0/current_clocksource");
  return plan.traces() || source == "tsc" || source == "arch_sys_counter"
             ? channel::HeapClock::kArchitectedCounter
             : channel::HeapClock::kMonotonicRaw;
}

HeapClockReader::HeapClockReader(const host::HostPaths& paths, const backend::EventPlan& plan,
                                 std::optional<abi::TimeConversion> trace_clock)
    : stamps_counter_(choose_heap_clock(paths, plan) == channel::HeapClock::kArchitectedCounter),
      trace_clock_(trace_clock),
      namespace_offset_ns_(plan.agent.probe ? 0 : time_namespace_offset(paths)),
      older_(read_both_clocks()),
      newer_(older_) {}

// The closest of a few tries, since any may be interrupted.
heap::LogClock HeapClockReader::read_both_clocks() const {
  heap::LogClock best;
  std::uint64_t narrowest = UINT64_MAX;
  for (int tries = 0; tries < 5; ++tries) {
    const std::uint64_t before = channel::read_counter();
    const std::uint64_t time = raw_clock_now();
    const std::uint64_t width = channel::read_counter() - before;
    if (width <= narrowest) {
      narrowest = width;
      best = {.stamp = stamps_counter_ ? before + width / 2 : time,
              .time = time - namespace_offset_ns_};
    }
  }
  return best;
}

heap::LogClock HeapClockReader::read() {
  if (trace_clock_) {
    const std::uint64_t stamp = channel::read_counter();
    return {stamp, trace_clock_->to_nanoseconds(stamp),
            std::ldexp(static_cast<double>(trace_clock_->mult),
                       -static_cast<int>(trace_clock_->shift))};
  }
  heap::LogClock now = read_both_clocks();
  if (stamps_counter_ && now.stamp > older_.stamp) {
    now.ns_per_count =
        static_cast<double>(now.time - older_.time) / static_cast<double>(now.stamp - older_.stamp);
  }
  if (now.time - newer_.time > kSlopeBaselineNs) {
    older_ = std::exchange(newer_, now);
  }
  return now;
}

}  // namespace memprof::capture
