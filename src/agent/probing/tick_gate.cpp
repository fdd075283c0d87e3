#include "probing/tick_gate.h"

#include <atomic>

#include "probing/probing.h"
#include "runtime/system_call.h"

namespace memprof::agent::probing {
namespace {

constinit std::atomic<int> ticks_inside = 0;
constinit std::atomic<int> holds = 0;

}  // namespace

bool enter_gate() {
  ++ticks_inside;
  if (holds > 0) {
    leave_gate();
    return false;
  }
  return true;
}

void leave_gate() { --ticks_inside; }

void hold_bursts() {
  constexpr int kMostPauses = 2000;
  ++holds;
  for (int pauses = 0; pauses < kMostPauses && ticks_inside > 0; ++pauses) {
    pause_briefly();
  }
}

void release_bursts() { --holds; }

void reset_gate() {
  ticks_inside = 0;
  holds = 0;
}

void wait_for_ticks_under_way() {
  hold_bursts();
  release_bursts();
}

}  // namespace memprof::agent::probing
