#include "agent_setup.h"

#include <utility>

#include <fmt/core.h>

#include "memprof/base/error.h"
#include "memprof/capture/loaded_code.h"
#include "memprof/channel/names.h"
#include "memprof/freestanding/eligibility.h"
#include "memprof/host/child_process.h"

namespace memprof::cli {

backend::Machine machine_to_describe(const Context& context) {
  backend::Machine machine = context.sysroot
                                 ? backend::read_machine(*context.sysroot)
                                 : backend::examine_machine(context.machine, context.kernel);
  machine.agent = backend::find_agent(context.described_machine(), context.agent_path);
  if (machine.agent.installed && !context.described_machine().is_copy()) {
    machine.agent.can_time_loads = capture::calibrate().has_value();
  }
  return machine;
}

std::optional<std::string> agent_obstacle(const std::vector<std::string>& command, bool insists) {
  const auto path = command.empty() ? std::nullopt : host::find_program(command.front());
  if (!path) {
    return std::nullopt;
  }
  freestanding::Obstacle obstacle =
      freestanding::check_program(AT_FDCWD, path->c_str(), freestanding::own_loader());
  obstacle = obstacle ? obstacle : freestanding::check_inheritance(environ, insists);
  const auto phrase_of = [](channel::UnsampledReason reason) {
    return find_name(channel::kUnsampledReasonNames, reason)->phrase;
  };
  if (obstacle) {
    return fmt::format("{} {}", command.front(), phrase_of(*obstacle));
  }
  if (const auto file = insists ? std::nullopt : capture::find_hazardous_file(*path)) {
    return fmt::format("{} {}", *file, phrase_of(channel::UnsampledReason::kOwnSystemCalls));
  }
  return std::nullopt;
}

ReadyChoice choose_and_prepare(backend::Machine& machine, const backend::Request& request,
                               const capture::RingRequest& rings, host::PerfSyscalls& kernel) {
  const auto choose = [&] {
    if (!backend::is_sure_to_probe(machine, request)) {
      backend::ask_kernel(kernel, machine);
    }
    return backend::choose_backend(machine, request, &kernel);
  };
  backend::Choice choice = choose();
  std::optional<capture::Calibration> calibration;
  if (choice.plan.agent.probe) {
    calibration = capture::calibrate();
    if (!calibration) {
      machine.agent.can_time_loads = false;
      choice = choose();
    }
  }
  std::unique_ptr<capture::AgentSource> agents;
  if (!choice.plan.agent.path.empty()) {
    try {
      agents = std::make_unique<capture::AgentSource>(machine, choice.plan, calibration, rings);
    } catch (const Error& error) {
      machine.agent.unreachable = error.what();
      choice = choose();
    }
  }
  return {.choice = std::move(choice), .agents = std::move(agents)};
}

}  // namespace memprof::cli
