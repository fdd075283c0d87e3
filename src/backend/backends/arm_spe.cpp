#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "backend.h"
#include "causes.h"
#include "memprof/base/text.h"

namespace memprof::backend {
namespace {

// In operations of any kind. perf takes the hardware's minimum, which writes hundreds of megabytes
// a second on a busy core and overflows the small buffers that an ordinary user gets.
constexpr std::uint64_t kSpeDefaultPeriod = 16384;
// With no latency threshold, every sampled access is written.
constexpr std::uint64_t kSpeUnfilteredPeriod = 65536;
constexpr std::uint64_t kSpePeriodStep = 256;
constexpr std::uint64_t kSpeMaxPeriod = 0xffffff00;
constexpr std::uint64_t kSpeSafeMinInterval = 4096;  // the largest that any core has
constexpr std::uint64_t kAssumedAccessesPerSecond = 1'000'000'000;

Refusal why_no_spe(const Machine& machine) {
  const SpeClues& spe = machine.spe;
  if (machine.hypervisor && spe.described != true) {
    return hidden_by_hypervisor(machine, "SPE");
  }
  if (spe.kpti == true && spe.described != false) {
    return {"the SPE driver does not start while kernel page-table isolation (KPTI) is on",
            "boot with kpti=off, if this machine can do without that defence, and run `sudo "
            "modprobe arm_spe_pmu`"};
  }
  if (!spe.driver_loaded && spe.described != false) {
    return {"the arm_spe_pmu module is not loaded",
            "run `sudo modprobe arm_spe_pmu`; Ubuntu ships it in linux-modules-extra"};
  }
  if (spe.described != true) {
    return {"the firmware describes no SPE unit: it is switched off, or the processor has none",
            "if the processor has SPE, enable it in the firmware's setup or add it to the device "
            "tree; sudo will not help"};
  }
  if (spe.kpti == false) {
    return {"the SPE driver is loaded, but did not start",
            "`sudo dmesg | grep arm_spe` says why: the firmware may have kept the profiling "
            "buffer for itself"};
  }
  return {
      "the SPE driver is loaded but did not start, most likely because kernel page-table "
      "isolation (KPTI) is on",
      "if `sudo dmesg | grep arm_spe` says \"profiling buffer inaccessible\", boot with "
      "kpti=off"};
}

std::uint64_t spe_period(PlanBuilder& plan, const Selection& selection) {
  const PeriodLimits limits{
      .min = std::clamp(selection.pmu->cap_number("min_interval").value_or(kSpeSafeMinInterval),
                        kSpePeriodStep, kSpeMaxPeriod),
      .max = kSpeMaxPeriod,
      .step = kSpePeriodStep};
  const auto hz = plan.asked_frequency_hz(selection);
  if (!hz) {
    const std::uint64_t usual =
        selection.term("min_latency") != 0 ? kSpeDefaultPeriod : kSpeUnfilteredPeriod;
    return plan.fit_period(plan.asked_period(selection).value_or(usual), limits);
  }
  const std::uint64_t period =
      std::max(kAssumedAccessesPerSecond / *hz / limits.step * limits.step, limits.min);
  plan.note(
      fmt::format("SPE has no frequency mode: the period is {} operations, the nearest to that "
                  "frequency at a billion accesses a second; -c sets it exactly",
                  with_commas(period)));
  return period;
}

// Gives the directions that the hardware will pass.
abi::AccessTypes set_spe_filters(const Request& request, Selection& selection) {
  if (selection.term("load_filter") == 0 && selection.term("store_filter") == 0) {
    selection.set_term("load_filter", includes(request.types, abi::AccessTypes::kLoads) ? 1 : 0);
    selection.set_term("store_filter", includes(request.types, abi::AccessTypes::kStores) ? 1 : 0);
  }
  if (selection.term("load_filter") == selection.term("store_filter")) {
    return abi::AccessTypes::kBoth;
  }
  return selection.term("load_filter") != 0 ? abi::AccessTypes::kLoads : abi::AccessTypes::kStores;
}

void set_spe_threshold(PlanBuilder& plan, Selection& selection, abi::AccessTypes types) {
  const auto format = selection.pmu->formats.find("min_latency");
  const std::uint64_t max = format == selection.pmu->formats.end() ? 0 : format->second.max_value();
  // The one threshold applies to stores too, and a store finishes without waiting for its line. So
  // it would hide the very writers that make other threads' loads slow.
  const bool has_default = !selection.named_by_user && types == abi::AccessTypes::kLoads;
  const std::uint64_t wanted = plan.request().ldlat_cycles.value_or(
      has_default ? kDefaultLdlatCycles : selection.term("min_latency"));
  const std::uint64_t cycles = std::min(wanted, max);
  if (cycles != wanted) {
    plan.note(fmt::format("the latency threshold is {} cycles, not {}: SPE's goes no higher",
                          cycles, wanted));
  }
  selection.set_term("min_latency", cycles);
  if (cycles == 0) {
    return;
  }
  plan.set_ldlat(cycles);
  if (includes(types, abi::AccessTypes::kStores)) {
    plan.note(
        fmt::format("fast stores (under {} cycles) are left out too, so c2c may miss writers; "
                    "--ldlat 0 keeps them",
                    cycles));
  }
}

void note_what_spe_lacks(PlanBuilder& plan) {
  if (plan.request().call_chains) {
    plan.note("SPE records hold no call chain, so -g gives callers to the wait alone");
  }
  if (plan.request().data_page_size) {
    plan.note("--data-page-size has no effect: SPE records hold no page size");
  }
}

class ArmSpe final : public HardwareBackend {
 public:
  std::string_view name() const override { return "arm-spe"; }
  std::string_view summary() const override {
    return "SPE gives each sample's address and latency, and a load's cache level";
  }

  std::string_view make() const override { return "an arm64"; }
  bool is_its_make(const host::CpuIdentity& cpu) const override {
    return cpu.architecture == host::Architecture::kArm64;
  }

  std::vector<const pmu::Pmu*> pmus(const Machine& machine) const override {
    return machine.pmus.instances_of("arm_spe");
  }

  Refusal why_no_pmu(const Machine& machine) const override {
    return no_sysfs(machine).value_or(why_no_spe(machine));
  }

  // One event does both directions: a PMU takes no second event for the same task and CPU.
  std::vector<Selection> own_events(const Machine& machine, abi::AccessTypes types) const override {
    const std::string_view terms = types == abi::AccessTypes::kBoth ? "load_filter=1,store_filter=1"
                                   : types == abi::AccessTypes::kLoads ? "load_filter=1"
                                                                       : "store_filter=1";
    std::vector<Selection> events;
    for (const pmu::Pmu* pmu : pmus(machine)) {
      events.push_back(select_event(*pmu, terms, "Loads and stores, with address and latency"));
    }
    return events;
  }

  void add(PlanBuilder& plan, Selection selection) const override {
    const abi::AccessTypes types = set_spe_filters(plan.request(), selection);
    set_spe_threshold(plan, selection, types);
    note_what_spe_lacks(plan);
    // Without a time, a record can be matched to neither its thread nor its mappings.
    selection.set_term("ts_enable", 1);
    if (plan.request().physical_addresses) {
      selection.set_term("pa_enable", 1);
    }
    if (!selection.named_by_user) {
      // Periods are multiples of 256, so a fixed one would pick the same operation of a short loop
      // time after time.
      selection.set_term("jitter", 1);
    }

    PlannedEvent event = plan.start_event(selection, EventRole::kSpeTrace);
    event.attr.sample_period = spe_period(plan, selection);
    // The event writes no samples. These fields tell readers what its trace decodes into.
    event.attr.sample_type |= abi::kSampleAddr | abi::kSampleDataSrc | abi::kSampleWeight;
    if (selection.term("pa_enable") != 0) {
      plan.sample_physical_address(event.attr);
    }
    PlanBuilder::limit_scope(event.attr, plan.scope());
    plan.sample_call_chain(event.attr);
    plan.add(std::move(event), types);
  }
};

}  // namespace

const Backend& arm_spe_backend() {
  static const ArmSpe backend;
  return backend;
}

}  // namespace memprof::backend
