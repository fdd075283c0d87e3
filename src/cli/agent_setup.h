#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "memprof/backend/choice.h"
#include "memprof/capture/agent_source.h"
#include "memprof/cli/command.h"

// What the commands must find out about the agent before a backend is chosen.
namespace memprof::cli {

// For `doctor` and `list-events`: the running kernel's machine, or else MEMPROF_SYSROOT's.
backend::Machine machine_to_describe(const Context& context);

// Why `command` cannot take the agent. Nothing for one that is not found: running it says so.
std::optional<std::string> agent_obstacle(const std::vector<std::string>& command, bool insists);

struct ReadyChoice {
  backend::Choice choice;
  std::unique_ptr<capture::AgentSource> agents;  // null if nothing is preloaded
};

// `machine` is from read_machine. Chooses a backend, then calibrates and opens the channel if its
// plan needs that. If either fails, `machine` learns of it and the choice is made again. Throws as
// choose_backend does.
ReadyChoice choose_and_prepare(backend::Machine& machine, const backend::Request& request,
                               const capture::RingRequest& rings, host::PerfSyscalls& kernel);

}  // namespace memprof::cli
