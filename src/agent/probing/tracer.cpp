#include "probing/tracer.h"

#include <atomic>

#include "runtime/proc_files.h"

namespace memprof::agent::probing {
namespace {

// To attach, a debugger stops every thread for longer than this.
constexpr std::uint64_t kShortestStopNs = 10'000'000;
constexpr std::uint64_t kTracedIntervalNs = 100'000'000;

constinit std::atomic<std::uint64_t> last_tick_time = 0;  // of any thread
constinit std::atomic<std::uint64_t> last_look_time = 0;
constinit std::atomic<bool> has_stood_still = false;
constinit std::atomic<bool> traced = false;

}  // namespace

void note_tick_for_tracer(std::uint64_t time, std::uint64_t cpu_time_ns) {
  if (time > last_tick_time.exchange(time) + cpu_time_ns + kShortestStopNs) {
    has_stood_still = true;
  }
}

bool look_for_tracer() {
  if (traced ? last_tick_time < last_look_time + kTracedIntervalNs : !has_stood_still) {
    return false;
  }
  last_look_time = last_tick_time.load();
  if (const std::optional<FirstThread> first = read_first_thread()) {
    traced = first->is_traced;
  }
  has_stood_still = false;
  return true;
}

bool is_traced() { return traced; }

void forget_tracer() { last_tick_time = last_look_time = 0; }

}  // namespace memprof::agent::probing
