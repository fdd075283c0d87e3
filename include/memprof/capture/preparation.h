#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "memprof/backend/choice.h"
#include "memprof/capture/ring_sizes.h"
#include "memprof/host/child_process.h"

namespace memprof::capture {

class AgentSource;

// Why `command` cannot take the agent. Nothing for one that is not found: running it says so.
std::optional<std::string> agent_obstacle(const std::vector<std::string>& command, bool insists);

// Whether the probe can tell this machine's cache levels apart. It takes some milliseconds.
bool can_time_loads();

// What must be ready before the command is started.
struct Preparation {
  backend::Choice choice;
  std::shared_ptr<AgentSource> agents;      // null if nothing is preloaded
  host::ChildProcess::Variables variables;  // that lead the command to them
};

// The one place where a recording's backend is chosen. `machine` is from read_machine. If the plan
// needs a calibration or a channel that cannot be had, `machine` learns of that and the choice is
// made again. Throws as choose_backend does.
Preparation prepare_recording(backend::Machine& machine, const backend::Request& request,
                              const RingRequest& rings, host::PerfSyscalls& kernel);

// If `command` is a Go program that got the timer and could have had the probe: how. Go's runtime
// fails the check of system calls, but the agent knows its ways.
std::optional<std::string> advice_for_go(const std::vector<std::string>& command,
                                         const backend::Machine& machine, backend::Request request,
                                         const backend::EventPlan& plan);

}  // namespace memprof::capture
