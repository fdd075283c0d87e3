#include <utility>

#include "backend.h"

namespace memprof::backend {
namespace {

// In nanoseconds. The kernel's timer fires no more often, whatever the period says.
constexpr PeriodLimits kTimerPeriods{.min = 10'000};

void note_what_the_timer_lacks(PlanBuilder& plan) {
  const Request& request = plan.request();
  if (request.ldlat_cycles) {
    plan.note("--ldlat has no effect: the timer backend measures no latency");
  }
  plan.note_virtual_addresses_only();
  if (request.scope == Scope::kKernelOnly) {
    plan.note("the timer backend rebuilds no addresses in kernel code, only where the time goes");
  }
}

class Timer final : public Backend {
 public:
  std::string_view name() const override { return "timer"; }
  std::string_view summary() const override {
    return "it finds the code and data that time is spent on, but measures no latency or level";
  }

  bool suits(const Machine&) const override { return true; }
  std::vector<const pmu::Pmu*> pmus(const Machine&) const override { return {}; }

  std::optional<Refusal> why_missing(const Machine& machine) const override {
    const host::Architecture architecture = machine.pmus.cpu().architecture;
    // A copy of a machine need not have the files that name its processor.
    const bool unnamed =
        architecture == host::Architecture::kUnknown && machine.pmus.paths().is_copy();
    if (unnamed || architecture == host::Architecture::kX86 ||
        architecture == host::Architecture::kArm64) {
      return std::nullopt;
    }
    return Refusal{"the timer backend decodes only x86-64 and arm64 instructions",
                   "record on a machine with hardware memory sampling"};
  }

  std::vector<Selection> own_events(const Machine&, abi::AccessTypes) const override {
    return {{.name = "task-clock",
             .encoding = {.type = abi::kTypeSoftware, .config = {abi::kSoftwareTaskClock}},
             .description = "CPU time, with the address of the access that each tick interrupted"}};
  }

  void add(PlanBuilder& plan, Selection selection) const override {
    note_what_the_timer_lacks(plan);
    if (plan.request().target == Target::kCpuWide && !selection.named_by_user) {
      selection.name = "cpu-clock";
      selection.encoding.config[0] = abi::kSoftwareCpuClock;
    }
    PlannedEvent event = plan.start_event(selection, EventRole::kTimerTicks);
    // Addresses come from user registers, so ticks in the kernel are taken only on request.
    PlanBuilder::limit_scope(
        event.attr, plan.scope() == Scope::kKernelOnly ? Scope::kKernelOnly : Scope::kUserOnly);
    event.attr.exclude_idle = plan.request().target == Target::kCpuWide;
    plan.sample_call_chain(event.attr);
    plan.sample_tick_stack(event.attr);
    plan.sample_registers(event.attr);
    plan.set_rate(event.attr, selection, kTimerPeriods, plan.usual_timer_hz());
    plan.add(std::move(event), abi::AccessTypes::kBoth);
  }
};

}  // namespace

const Backend& timer_backend() {
  static const Timer backend;
  return backend;
}

}  // namespace memprof::backend
