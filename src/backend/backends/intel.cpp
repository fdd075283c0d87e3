#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "backend.h"
#include "causes.h"
#include "memprof/base/text.h"

namespace memprof::backend {
namespace {

// Level 2 gives the exact instruction. Level 3 adds nothing to these events' records, and needs
// counter 0, which load latency may not use from Golden Cove on.
constexpr std::uint64_t kIntelPreciseIp = 2;
constexpr std::uint64_t kIntelMinLdlat = 3;
constexpr std::uint64_t kIntelMaxLdlat = 0xffff;
// The highest of the floors that the driver has for any model.
constexpr PeriodLimits kIntelPeriods{.min = 128};

// The load event follows one load at a time, so each that it counts takes at least the threshold. A
// core of this speed that did nothing else would count the most.
constexpr std::uint64_t kFastestCoreHz = 4'000'000'000;
// A frequency is met by a program whose counted loads take a tenth of a usual core's time.
constexpr std::uint64_t kUsualSlowLoadCyclesPerSecond = 300'000'000;

bool is_prime(std::uint64_t number) {
  for (std::uint64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) {
      return false;
    }
  }
  return true;
}

std::uint64_t max_precise_ip(const pmu::Pmu& pmu) {
  return pmu.cap_number("max_precise").value_or(kIntelPreciseIp);
}

// Gives the threshold, which is for loads only.
std::uint64_t set_load_threshold(PlanBuilder& plan, Selection& event) {
  const std::uint64_t wanted = plan.request().ldlat_cycles.value_or(
      event.named_by_user ? event.term("ldlat") : kDefaultLdlatCycles);
  const std::uint64_t cycles = std::clamp(wanted, kIntelMinLdlat, kIntelMaxLdlat);
  if (cycles != wanted) {
    plan.note(fmt::format("the latency threshold is {} cycles, not {}: Intel's runs from {} to {}",
                          cycles, wanted, kIntelMinLdlat, kIntelMaxLdlat));
  }
  event.set_term("ldlat", cycles);
  plan.set_ldlat(cycles);
  return cycles;
}

void set_precision(PlanBuilder& plan, const Selection& selection, PlannedEvent& event) {
  const std::uint64_t wanted = selection.precise_ip != 0 ? selection.precise_ip : kIntelPreciseIp;
  event.attr.precise_ip = std::min(wanted, max_precise_ip(*selection.pmu)) & 3;
  // Level 0 would open, and give samples with no address.
  event.lowest_precise_ip = 1;
  if (event.attr.precise_ip != wanted) {
    plan.note(fmt::format("precise_ip is {}, not {}, which is all that this PMU offers{}",
                          std::uint64_t{event.attr.precise_ip}, wanted,
                          event.attr.precise_ip == 1 ? ": samples name the next instruction" : ""));
  }
}

// The kernel's tick retunes and unthrottles only a group's leader. A member that is given a
// frequency keeps the period of the program's busiest phase, and one that is throttled stays so.
// So it gets a fixed period, which is too long to be throttled.
void set_member_period(PlanBuilder& plan, const Selection& selection, std::uint64_t threshold,
                       abi::EventAttr& attr) {
  attr.sample_type |= abi::kSamplePeriod;
  if (const auto period = plan.asked_period(selection)) {
    attr.sample_period = plan.fit_period(*period, kIntelPeriods);
    return;
  }
  const auto asked_hz = plan.asked_frequency_hz(selection);
  const std::uint64_t cycles = std::max(threshold, kIntelMinLdlat);
  std::uint64_t period = std::max(
      {kUsualSlowLoadCyclesPerSecond / cycles /
           asked_hz.value_or(plan.affordable_hz(kDefaultFrequencyHz)),
       kFastestCoreHz / cycles / std::max<std::uint64_t>(plan.machine().max_sample_rate_hz, 1),
       kIntelPeriods.min});
  // A prime cannot fall in step with a loop's loads.
  while (!is_prime(period)) {
    ++period;
  }
  attr.sample_period = period;
  if (asked_hz) {
    plan.note(
        fmt::format("loads are sampled 1 in {}, not at {} Hz: the kernel cannot hold them to a "
                    "frequency on this processor; -c sets the period exactly",
                    with_commas(period), with_commas(*asked_hz)));
  }
}

// The data source of a load is right only while this event runs beside it, and the driver insists.
// It only counts: sampling would double the interrupts for records that nobody reads.
void add_aux_leader(PlanBuilder& plan, const pmu::Pmu& pmu, PlannedEvent& loads) {
  PlannedEvent leader =
      plan.start_event(select_event(pmu, "mem-loads-aux", ""), EventRole::kCounts);
  PlanBuilder::limit_scope(leader.attr, plan.scope());
  leader.attr.exclude_guest = true;
  loads.leader = plan.add(std::move(leader), std::nullopt);
  // A member runs whenever its leader does.
  loads.attr.disabled = false;
  loads.attr.enable_on_exec = false;
}

void note_what_is_left_out(PlanBuilder& plan, const pmu::Pmu& pmu) {
  const abi::AccessTypes types = plan.request().types;
  if (types == abi::AccessTypes::kBoth && pmu.find_alias("mem-stores") == nullptr) {
    plan.note(
        fmt::format("recording loads only: PMU {} has no event that samples stores", pmu.name));
  }
  if (types == abi::AccessTypes::kStores && plan.request().ldlat_cycles) {
    plan.note("--ldlat has no effect: Intel's threshold applies to loads only");
  }
}

class Intel final : public HardwareBackend {
 public:
  std::string_view name() const override { return "intel"; }
  std::string_view summary() const override {
    return "PEBS gives each sample's address and cache level, and a load's latency";
  }

  std::string_view make() const override { return "an Intel"; }
  bool is_its_make(const host::CpuIdentity& cpu) const override { return cpu.is_intel(); }

  // Hybrid PMUs list the events even where there is no PEBS to sample them with.
  std::vector<const pmu::Pmu*> pmus(const Machine& machine) const override {
    std::vector<const pmu::Pmu*> found = machine.pmus.core_pmus();
    std::erase_if(found, [](const pmu::Pmu* pmu) {
      return !lists_memory_events(*pmu) || !pmu->has_format("umask") || max_precise_ip(*pmu) == 0;
    });
    return found;
  }

  Refusal why_no_pmu(const Machine& machine) const override {
    if (auto refusal = no_core_pmu(machine)) {
      return *refusal;
    }
    if (machine.hypervisor) {
      return hidden_by_hypervisor(machine, "PEBS, only plain counters");
    }
    if (machine.pmus.core_pmus().front()->cap("pmu_name").value_or("").starts_with("generic")) {
      return Refusal{"the kernel does not know this processor model, and so lists no memory events",
                     "boot a newer kernel; sudo will not help"};
    }
    return Refusal{"this processor's PMU lists neither mem-loads nor mem-stores",
                   "record on a Core or Xeon from Nehalem on, or an Atom from Gracemont on; sudo "
                   "will not help"};
  }

  std::vector<Selection> own_events(const Machine& machine, abi::AccessTypes types) const override {
    return listed_memory_events(pmus(machine), types);
  }

  void add(PlanBuilder& plan, Selection selection) const override {
    const pmu::Pmu& pmu = *selection.pmu;
    if (selection.is_alias("mem-loads-aux")) {
      return;  // the load event brings it along
    }
    const std::optional<abi::AccessTypes> direction = listed_direction(selection);
    const bool is_load_latency = direction == abi::AccessTypes::kLoads;
    const std::uint64_t threshold = is_load_latency ? set_load_threshold(plan, selection) : 0;
    if (!selection.named_by_user) {
      note_what_is_left_out(plan, pmu);
      selection.name = is_load_latency ? fmt::format("{}/mem-loads,ldlat={}/P", pmu.name, threshold)
                                       : fmt::format("{}/mem-stores/P", pmu.name);
    } else if (!direction) {
      plan.note(
          fmt::format("{} is neither mem-loads nor mem-stores: its samples have an address "
                      "only if the processor supplies one, and may have no level",
                      selection.name));
    }

    PlannedEvent event = plan.start_event(selection, EventRole::kSamples);
    event.direction = direction;
    event.attr.exclude_guest = true;
    PlanBuilder::limit_scope(event.attr, plan.scope());
    plan.sample_memory_fields(event.attr);
    set_precision(plan, selection, event);
    // The driver looks at the event and umask alone, whatever other terms were added.
    if ((event.attr.config & 0xffff) == 0x1cd && pmu.find_alias("mem-loads-aux") != nullptr) {
      set_member_period(plan, selection, selection.term("ldlat"), event.attr);
      add_aux_leader(plan, pmu, event);
    } else {
      plan.set_rate(event.attr, selection, kIntelPeriods);
    }
    plan.add(std::move(event), direction.value_or(abi::AccessTypes::kBoth));
  }
};

}  // namespace

const Backend& intel_backend() {
  static const Intel backend;
  return backend;
}

}  // namespace memprof::backend
