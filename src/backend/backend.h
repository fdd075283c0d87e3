#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "causes.h"
#include "memprof/backend/machine.h"
#include "memprof/backend/refusal.h"
#include "planning/plan_builder.h"
#include "planning/selection.h"

namespace memprof::backend {

// One way to sample memory accesses. It holds no state, reads only the Machine and opens nothing.
// Each is a file backends/NAME.cpp that defines `const Backend& NAME_backend()`, and a row of the
// table in CMakeLists.txt.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  // What its samples tell, to follow "using the NAME backend: ".
  virtual std::string_view summary() const = 0;
  // Whether the processor is of the make that this backend is for.
  virtual bool suits(const Machine& machine) const = 0;
  // The PMUs that it can sample with. Sysfs alone decides this.
  virtual std::vector<const pmu::Pmu*> pmus(const Machine& machine) const = 0;
  // Why the machine cannot use this backend at all, whoever asks.
  virtual std::optional<Refusal> why_missing(const Machine& machine) const = 0;

  // Why it cannot serve this user or this request. Those that open events all need the same.
  virtual std::optional<Refusal> why_refused(const Machine& machine, const Request& request) const {
    return missing_permission(machine, request);
  }

  // The rest are called only if nothing is missing.

  // The events that it samples unless -e names others.
  virtual std::vector<Selection> own_events(const Machine& machine,
                                            abi::AccessTypes types) const = 0;
  // Adds an event to the plan, with all that its driver needs. May throw Refused.
  virtual void add(PlanBuilder& plan, Selection event) const = 0;
};

// A backend for one make of processor, which samples with its PMUs.
class HardwareBackend : public Backend {
 public:
  bool suits(const Machine& machine) const final {
    return is_its_make(machine.pmus.cpu()) || !pmus(machine).empty();
  }
  std::optional<Refusal> why_missing(const Machine& machine) const final {
    if (!pmus(machine).empty()) {
      return std::nullopt;
    }
    return suits(machine) ? why_no_pmu(machine) : other_processor(machine, make());
  }

 private:
  // With its article: "an Intel".
  virtual std::string_view make() const = 0;
  virtual bool is_its_make(const host::CpuIdentity& cpu) const = 0;
  // For a processor of that make.
  virtual Refusal why_no_pmu(const Machine& machine) const = 0;
};

// Best first.
std::vector<const Backend*> all_backends();

// The two that need no hardware, and that `auto` falls back to.
const Backend& probe_backend();
const Backend& timer_backend();

}  // namespace memprof::backend
