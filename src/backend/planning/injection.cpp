#include "planning/injection.h"

#include <algorithm>
#include <ctime>

#include <fmt/format.h>

#include "memprof/host/system_files.h"

namespace memprof::backend {
namespace {

// The coarse clocks move once in each of the kernel's ticks.
std::optional<std::uint64_t> running_kernel_hz() {
  constexpr long kSecondNs = 1'000'000'000;
  timespec tick{};
  if (::clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0 || tick.tv_nsec <= 0) {
    return std::nullopt;
  }
  constexpr long kHighestHz = 1000;
  return std::min((kSecondNs + tick.tv_nsec / 2) / tick.tv_nsec, kHighestHz);
}

}  // namespace

AgentSupport find_agent(const host::HostPaths& paths, const std::filesystem::path& path) {
  AgentSupport agent{.path = path, .installed = !path.empty()};
  if (!paths.is_copy()) {
    constexpr std::size_t kBytesWithStamp = 64 << 10;
    const auto contents = host::read_bytes(path, kBytesWithStamp);
    agent.installed = contents.has_value();
    agent.is_foreign = contents && contents->find(MEMPROF_AGENT_STAMP) == std::string::npos;
    agent.kernel_hz = running_kernel_hz().value_or(agent.kernel_hz);
  }
  return agent;
}

std::optional<Refusal> why_no_agent(const Machine& machine) {
  const AgentSupport& agent = machine.agent;
  const host::Architecture architecture = machine.pmus.cpu().architecture;
  if (architecture != host::Architecture::kX86 && architecture != host::Architecture::kArm64 &&
      architecture != host::Architecture::kUnknown) {
    return Refusal{"memprof has an agent only for x86-64 and arm64", "use another backend"};
  }
  if (!agent.installed) {
    return Refusal{agent.path.empty() ? "the agent was not found"
                                      : fmt::format("the agent was not found at {}", agent.path),
                   "install memprof whole, with lib/memprof beside its bin folder"};
  }
  if (agent.is_foreign) {
    return Refusal{fmt::format("the agent at {} is not from this version of memprof", agent.path),
                   "install memprof whole, with its own lib/memprof beside its bin folder"};
  }
  // The loader splits LD_PRELOAD at the first two, and expands names that start with the third.
  if (agent.path.find_first_of(" :$") != std::string::npos) {
    return Refusal{fmt::format("LD_PRELOAD cannot name the agent at '{}'", agent.path),
                   "move memprof to a path with no space, colon or dollar sign"};
  }
  if (agent.unreachable) {
    return Refusal{*agent.unreachable, "check free memory and ulimit -a, and allow memfd_create"};
  }
  return std::nullopt;
}

std::optional<Refusal> why_not_injected(const Request& request) {
  if (!request.inject) {
    return Refusal{"--no-inject was given", "leave it out, or use --backend timer"};
  }
  if (request.target != Target::kLaunched) {
    return Refusal{fmt::format("the agent is loaded only as a command starts, so not with {}",
                               request.target == Target::kAttached ? "-p or --tid" : "-a or -C"),
                   "let memprof start the command, or use --backend timer"};
  }
  if (request.command_obstacle) {
    return Refusal{*request.command_obstacle,
                   "use --backend timer, which loads nothing into the program"};
  }
  return std::nullopt;
}

void plan_heap_tracking(const Machine& machine, const Request& request, AgentPlan& plan) {
  if (const auto refusal = why_not_injected(request)) {
    plan.why_no_heap = refusal->cause;
  } else if (!request.track_heap) {
    plan.why_no_heap = "--no-heap was given";
  } else if (request.scope == Scope::kKernelOnly) {
    plan.why_no_heap = "only kernel code was sampled";
  } else if (const auto missing = why_no_agent(machine)) {
    plan.why_no_heap = missing->cause;
  } else {
    plan.heap = true;
    plan.all_allocations = request.all_allocations;
    plan.path = machine.agent.path;
  }
}

}  // namespace memprof::backend
