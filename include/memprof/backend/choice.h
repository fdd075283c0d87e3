#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memprof/backend/event_plan.h"
#include "memprof/backend/machine.h"
#include "memprof/backend/refusal.h"
#include "memprof/backend/request.h"
#include "memprof/host/perf_syscalls.h"

namespace memprof::backend {

struct Choice {
  EventPlan plan;
  // Which backend was taken and why, in full. Show these, and then plan.notes.
  std::vector<std::string> announcement;

  // The same in brief.
  std::string headline;
  bool doctor_says_more = false;       // of why nothing better could be had
  std::vector<std::string> obstacles;  // that kept a better backend, which the machine has, away
};

// Throws Error if no backend that the request allows can serve it, and UsageError if the request
// makes no sense. Given a `kernel`, a hardware plan is first opened once and closed again, so
// that `auto` also passes over a PMU that sysfs lists and the driver refuses.
Choice choose_backend(const Machine& machine, const Request& request,
                      host::PerfSyscalls* kernel = nullptr);

// The values of --backend.
std::vector<std::string> backend_choices();

// Whether choose_backend would give the probe, whatever ask_kernel found.
bool is_sure_to_probe(const Machine& machine, const Request& request);

struct Availability {
  std::string backend;
  std::optional<Refusal> refusal;
  bool for_this_processor = true;  // false for another maker's hardware
  std::vector<std::string> notes;  // its plan's
};

// How each backend answers a plain `record -- COMMAND`, best first.
std::vector<Availability> check_backends(const Machine& machine,
                                         host::PerfSyscalls* kernel = nullptr);

// An event that a backend samples, or would if it could.
struct SamplingEvent {
  std::string backend;
  std::string name;
  std::string pmu;  // empty if the machine has none for it
  std::string description;
  std::optional<abi::EventAttr> attr;  // absent if the machine does not say how to encode it
  std::optional<Refusal> refusal;
};

// Those of this processor's hardware backend, then the probe's and the timer's.
std::vector<SamplingEvent> sampling_events(const Machine& machine,
                                           host::PerfSyscalls* kernel = nullptr);

}  // namespace memprof::backend
