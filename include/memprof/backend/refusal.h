#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "memprof/abi/event_attr.h"
#include "memprof/backend/machine.h"
#include "memprof/base/error.h"

// Why something cannot be sampled. `doctor`, `list-events`, `record` and `stat` all take their
// words from here.
namespace memprof::backend {

struct Refusal {
  std::string cause;  // worded as for Error
  std::string remedy;

  Error error() const { return {cause, remedy}; }
};

// A call of perf_event_open that failed.
struct FailedOpen {
  std::string_view event;  // its name
  abi::EventAttr attr;
  pid_t pid = -1;
  int cpu = -1;
  int error_number = 0;  // positive
};

Refusal explain_failed_open(const Machine& machine, const FailedOpen& open);

// Mapping a ring or an AUX buffer of `bytes` failed with the positive `error_number`.
Refusal explain_failed_map(const Machine& machine, std::uint64_t bytes, int error_number);

}  // namespace memprof::backend
