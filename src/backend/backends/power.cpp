#include <utility>

#include "backend.h"
#include "causes.h"

namespace memprof::backend {
namespace {

class Power final : public HardwareBackend {
 public:
  std::string_view name() const override { return "power"; }
  std::string_view summary() const override {
    return "marked instructions give each sample's address, cache level and latency";
  }

  std::string_view make() const override { return "an IBM Power"; }
  bool is_its_make(const host::CpuIdentity& cpu) const override {
    return cpu.architecture == host::Architecture::kPower;
  }

  // Intel's PMU has the same name and the same two events, but spells them with a umask.
  std::vector<const pmu::Pmu*> pmus(const Machine& machine) const override {
    std::vector<const pmu::Pmu*> found = machine.pmus.core_pmus();
    std::erase_if(found, [](const pmu::Pmu* pmu) {
      return !lists_memory_events(*pmu) || pmu->has_format("umask");
    });
    return found;
  }

  Refusal why_no_pmu(const Machine& machine) const override {
    return no_core_pmu(machine).value_or(
        Refusal{"this processor's PMU lists neither mem-loads nor mem-stores",
                "record on POWER9 or later, with a kernel that knows the model and a partition "
                "that is not in an older compatibility mode; sudo will not help"});
  }

  std::vector<Selection> own_events(const Machine& machine, abi::AccessTypes types) const override {
    return listed_memory_events(pmus(machine), types);
  }

  // Both events need the fourth counter, so they cannot share a group. Marked instructions are
  // exact by nature, and the driver has no use for precise_ip.
  void add(PlanBuilder& plan, Selection selection) const override {
    if (plan.request().ldlat_cycles) {
      plan.note("--ldlat has no effect: Power's events have no latency threshold");
    }
    if (!selection.named_by_user && plan.request().types == abi::AccessTypes::kBoth) {
      plan.note("loads and stores take turns, so each is sampled half the time");
    }
    plan.ignore_lost_count();  // the driver adds the samples of no known type to it
    PlannedEvent event = plan.start_event(selection, EventRole::kSamples);
    event.direction = listed_direction(selection);
    event.attr.exclude_guest = true;
    PlanBuilder::limit_scope(event.attr, plan.scope());
    plan.set_rate(event.attr, selection, {});
    plan.sample_memory_fields(event.attr);
    const abi::AccessTypes types = event.direction.value_or(abi::AccessTypes::kBoth);
    plan.add(std::move(event), types);
  }
};

}  // namespace

const Backend& power_backend() {
  static const Power backend;
  return backend;
}

}  // namespace memprof::backend
