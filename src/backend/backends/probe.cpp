#include <algorithm>
#include <ctime>
#include <utility>

#include <fmt/format.h>

#include "backend.h"
#include "memprof/abi/user_registers.h"
#include "memprof/base/text.h"
#include "planning/injection.h"

namespace memprof::backend {
namespace {

constexpr std::uint64_t kProbeFrequencyHz = 250;
// A burst costs several times what a tick does, so by default not every tick has one.
constexpr std::uint64_t kDefaultBurstPeriodNs = 12'000'000;
constexpr std::uint64_t kNanosecondsPerSecond = 1'000'000'000;

void note_what_the_probe_changes(PlanBuilder& plan) {
  const Request& request = plan.request();
  if (request.ldlat_cycles && request.types == abi::AccessTypes::kStores) {
    plan.note("--ldlat has no effect: the probe backend times no stores");
  } else if (request.ldlat_cycles) {
    plan.note(
        "--ldlat counts clock ticks with the probe backend, and leaves out the loads that have no "
        "latency");
  }
  plan.note_virtual_addresses_only();
}

// Gives the period in nanoseconds.
std::uint64_t set_tick_rate(PlanBuilder& plan, abi::EventAttr& attr) {
  const Request& request = plan.request();
  const std::uint64_t highest_hz = plan.machine().agent.kernel_hz;
  if (request.period) {
    attr.sample_period =
        plan.fit_period(*request.period, {.min = kNanosecondsPerSecond / highest_hz});
    return attr.sample_period;
  }
  attr.freq = true;
  attr.sample_period = std::min(request.frequency_hz.value_or(kProbeFrequencyHz), highest_hz);
  if (request.frequency_hz > highest_hz) {
    plan.note(fmt::format("sampling at {} Hz: this kernel's CPU timers run no faster",
                          with_commas(highest_hz)));
  }
  return kNanosecondsPerSecond / attr.sample_period;
}

// The attribute is never opened. It tells readers of the file what the agent's samples hold.
PlannedEvent describe_agent_event(const PlanBuilder& plan, const Selection& selection,
                                  EventRole role) {
  PlannedEvent event = plan.start_event(selection, role);
  PlanBuilder::limit_scope(event.attr, Scope::kUserOnly);
  plan.sample_call_chain(event.attr);
  event.attr.sample_type |= abi::kSamplePeriod | abi::kSampleWeight;
  event.attr.read_format = abi::kReadId;
  event.attr.use_clockid = true;
  event.attr.clockid = CLOCK_MONOTONIC_RAW;
  return event;
}

class Probe final : public Backend {
 public:
  std::string_view name() const override { return "probe"; }
  std::string_view summary() const override {
    return "it runs ahead of each thread and times its loads, for latency and level with no PMU";
  }

  bool suits(const Machine& machine) const override {
    return machine.pmus.cpu().architecture == host::Architecture::kX86;
  }
  std::vector<const pmu::Pmu*> pmus(const Machine&) const override { return {}; }

  std::optional<Refusal> why_missing(const Machine& machine) const override {
    if (!suits(machine)) {
      return Refusal{"the probe backend interprets only x86-64 code", "use --backend timer"};
    }
    // Before that, an expired timer's signal is sent from the interrupt, into any system call.
    if (machine.kernel_is_older_than(5, 10)) {
      return Refusal{"before Linux 5.10, a CPU timer's signal can interrupt the program's waits",
                     "use a newer kernel, or --backend timer"};
    }
    if (!machine.agent.can_time_loads) {
      return Refusal{"this machine's clock does not tell a load from RAM from a cache hit",
                     "run outside an emulator, or use --backend timer"};
    }
    return why_no_agent(machine);
  }

  std::optional<Refusal> why_refused(const Machine&, const Request& request) const override {
    if (auto refusal = why_not_injected(request)) {
      return refusal;
    }
    if (request.scope == Scope::kKernelOnly) {
      return Refusal{"the probe backend sees no kernel code",
                     "leave out --all-kernel, or use --backend timer"};
    }
    return std::nullopt;
  }

  std::vector<Selection> own_events(const Machine&, abi::AccessTypes) const override {
    return {
        {.name = "probe-accesses",
         .encoding = {.type = abi::kTypeSoftware, .config = {abi::kSoftwareTaskClock}},
         .description = "Loads and stores ahead of each tick of CPU time, with the loads timed"}};
  }

  void add(PlanBuilder& plan, Selection selection) const override {
    note_what_the_probe_changes(plan);
    const Request& request = plan.request();
    PlannedEvent accesses = describe_agent_event(plan, selection, EventRole::kBursts);
    accesses.attr.sample_type |= abi::kSampleAddr | abi::kSampleDataSrc;
    accesses.attr.sample_period = 1;
    plan.add(std::move(accesses), request.types);
    if (request.ldlat_cycles > 0 && includes(request.types, abi::AccessTypes::kLoads)) {
      plan.set_ldlat(*request.ldlat_cycles);
    }

    selection.name = "probe-ticks";
    PlannedEvent ticks = describe_agent_event(plan, selection, EventRole::kTimerTicks);
    ticks.attr.sample_type |= abi::kSampleRegsUser;
    ticks.attr.sample_regs_user = abi::kUserRegistersX86;
    const std::uint64_t tick_ns = set_tick_rate(plan, ticks.attr);
    plan.sample_with_agent(
        tick_ns,
        plan.has_asked_rate() ? 1 : std::max<std::uint64_t>(kDefaultBurstPeriodNs / tick_ns, 1));
    plan.add(std::move(ticks), std::nullopt);
  }
};

}  // namespace

const Backend& probe_backend() {
  static const Probe backend;
  return backend;
}

}  // namespace memprof::backend
