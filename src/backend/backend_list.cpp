#include "backend_list.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "memprof/backend/choice.h"
#include "memprof/base/text.h"

namespace memprof::backend {
namespace {

void require_hardware(const Machine& machine, const std::string& event) {
  const Backend* hardware = hardware_backend(machine);
  if (const auto missing = hardware != nullptr ? hardware->why_missing(machine) : std::nullopt) {
    throw Error(fmt::format("cannot sample {}: {}", event, missing->cause), missing->remedy);
  }
}

const Backend& backend_for_event(const Machine& machine, const Selection& event) {
  if (event.pmu == nullptr) {
    return timer_backend();
  }
  for (const Backend* backend : all_backends()) {
    if (std::ranges::count(backend->pmus(machine), event.pmu) > 0) {
      return *backend;
    }
  }
  if (event.pmu->is_core) {
    require_hardware(machine, event.name);
  }
  throw Error(fmt::format("PMU {} cannot sample memory accesses", event.pmu->name),
              "`memprof list-events` shows the events that can; `memprof stat` counts the others");
}

}  // namespace

std::vector<std::string> backend_choices() {
  std::vector<std::string> names{"auto", "hardware"};
  for (const Backend* backend : all_backends()) {
    names.emplace_back(backend->name());
  }
  return names;
}

bool is_hardware(const Backend& backend) {
  return &backend != &probe_backend() && &backend != &timer_backend();
}

const Backend* hardware_backend(const Machine& machine) {
  for (const Backend* backend : all_backends()) {
    if (is_hardware(*backend) && backend->suits(machine)) {
      return backend;
    }
  }
  return nullptr;
}

Refusal no_hardware_backend() {
  return {"this processor is none of Intel, AMD, arm64 and Power, as far as /proc/cpuinfo tells",
          "use --backend timer"};
}

const Backend& backend_named(const Machine& machine, const std::string& name) {
  if (name == "hardware") {
    const Backend* backend = hardware_backend(machine);
    return backend != nullptr ? *backend : throw no_hardware_backend().error();
  }
  for (const Backend* backend : all_backends()) {
    if (backend->name() == name) {
      return *backend;
    }
  }
  const auto nearest = nearest_name(name, backend_choices());
  throw UsageError(
      fmt::format("there is no backend '{}'", name),
      nearest ? fmt::format("did you mean '{}'?", *nearest) : "`memprof record --help` lists them");
}

const Backend& backend_for_events(const Machine& machine, const Request& request,
                                  const std::vector<Selection>& events) {
  const Backend& backend = request.backend == "auto" ? backend_for_event(machine, events.front())
                                                     : backend_named(machine, request.backend);
  for (const Selection& event : events) {
    if (const Backend& own = backend_for_event(machine, event); &own != &backend) {
      throw UsageError(fmt::format("event '{}' belongs to the {} backend, not to {}", event.name,
                                   own.name(), backend.name()),
                       "name the events of one backend, and leave out --backend");
    }
  }
  return backend;
}

void require_hardware_for_its_events(const Machine& machine, const Request& request) {
  constexpr std::array kNames{"mem-loads", "mem-stores", "ibs_op", "arm_spe"};
  for (const std::string& event : request.events) {
    if (std::ranges::any_of(
            kNames, [&](const char* name) { return event.find(name) != std::string::npos; })) {
      require_hardware(machine, event);
    }
  }
}

}  // namespace memprof::backend
