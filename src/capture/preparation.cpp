#include "memprof/capture/preparation.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "agents/agent_source.h"
#include "agents/loaded_code.h"
#include "memprof/base/error.h"
#include "memprof/channel/names.h"
#include "memprof/freestanding/eligibility.h"
#include "memprof/symbols/elf_file.h"

namespace memprof::capture {

std::optional<std::string> agent_obstacle(const std::vector<std::string>& command, bool insists) {
  const auto path = command.empty() ? std::nullopt : host::find_program(command.front());
  if (!path) {
    return std::nullopt;
  }
  std::vector<const char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), &std::string::c_str);
  const freestanding::FileIdentity loader = freestanding::own_loader();
  freestanding::Obstacle obstacle =
      freestanding::check_program(AT_FDCWD, path->c_str(), loader, words.data());
  obstacle = obstacle ? obstacle : freestanding::check_inheritance(environ, insists);
  const char* const* const loaded = freestanding::identify_file(path->c_str()) == loader
                                        ? freestanding::eligibility::loaded_program_in(words.data())
                                        : nullptr;
  const auto phrase_of = [](channel::UnsampledReason reason) {
    return find_name(channel::kUnsampledReasonNames, reason)->phrase;
  };
  if (obstacle) {
    return fmt::format("{} {}", loaded != nullptr ? *loaded : command.front(),
                       phrase_of(*obstacle));
  }
  if (insists) {
    return std::nullopt;
  }
  if (const auto file = loaded != nullptr ? find_hazardous_file(*loaded, {&words[1], loaded})
                                          : find_hazardous_file(*path)) {
    return fmt::format("{} {}", *file, phrase_of(channel::UnsampledReason::kOwnSystemCalls));
  }
  return std::nullopt;
}

std::optional<std::string> advice_for_go(const std::vector<std::string>& command,
                                         const backend::Machine& machine, backend::Request request,
                                         const backend::EventPlan& plan) {
  if (!request.command_obstacle || request.backend != "auto" || plan.has_hardware()) {
    return std::nullopt;
  }
  const std::string path = host::find_program(command.front()).value_or("");
  const auto program = symbols::ElfFile::open(path);
  if (!program || program->section(".go.buildinfo") == nullptr ||
      freestanding::check_inheritance(environ, true)) {
    return std::nullopt;
  }
  request.backend = "probe";
  request.command_obstacle.reset();
  try {
    backend::choose_backend(machine, request);
  } catch (const Error&) {
    return std::nullopt;
  }
  const freestanding::Obstacle obstacle =
      freestanding::check_program(AT_FDCWD, path.c_str(), freestanding::own_loader());
  if (obstacle && obstacle != channel::UnsampledReason::kStatic) {
    return std::nullopt;
  }
  return fmt::format(
      "for cache levels in a Go program, {}pass --backend probe, unless it installs a seccomp "
      "filter",
      obstacle ? "build it with -ldflags=-linkmode=external and " : "");
}

bool can_time_loads() { return calibrate().has_value(); }

Preparation prepare_recording(backend::Machine& machine, const backend::Request& request,
                              const RingRequest& rings, host::PerfSyscalls& kernel) {
  // Each failure rules out the plans that would meet it again, so this ends.
  for (;;) {
    if (!backend::is_sure_to_probe(machine, request)) {
      backend::ask_kernel(kernel, machine);
    }
    backend::Choice choice = backend::choose_backend(machine, request, &kernel);
    const backend::EventPlan& plan = choice.plan;
    if (plan.agent.path.empty()) {
      return {.choice = std::move(choice)};
    }
    const std::optional<ProbeCalibration> calibration =
        plan.agent.probe ? calibrate() : std::nullopt;
    if (plan.agent.probe && !calibration) {
      machine.agent.can_time_loads = false;
      continue;
    }
    try {
      const auto agents = std::make_shared<AgentSource>(machine, plan, calibration, rings);
      return {.choice = std::move(choice), .agents = agents, .variables = agents->variables()};
    } catch (const Error& error) {
      machine.agent.unreachable = error.what();
    }
  }
}

}  // namespace memprof::capture
