#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "memprof/backend/event_plan.h"
#include "memprof/backend/machine.h"
#include "memprof/backend/request.h"
#include "planning/selection.h"

namespace memprof::backend {

// As in perf mem, so that the two tools' reports can be compared.
inline constexpr std::uint64_t kDefaultFrequencyHz = 4000;
inline constexpr std::uint64_t kDefaultLdlatCycles = 30;

// The fixed periods that a driver takes as they are.
struct PeriodLimits {
  std::uint64_t min = 1;
  std::uint64_t max = std::numeric_limits<std::int64_t>::max();
  std::uint64_t step = 1;
};

// What all backends do alike: the target, privilege levels, rate, sample fields and tracking.
class PlanBuilder {
 public:
  // Both must outlive the builder.
  PlanBuilder(std::string_view backend, const Machine& machine, const Request& request);

  const Machine& machine() const { return machine_; }
  const Request& request() const { return request_; }
  // Said once, however many PMUs give rise to it.
  void note(std::string text);

  // An event with its code, its CPUs and the fields that every sample has.
  PlannedEvent start_event(const Selection& selection, EventRole role) const;

  // The request's scope, with kPermitted narrowed to user code if the user may have no more.
  Scope scope() const;
  // Sets the exclude bits for `scope`.
  static void limit_scope(abi::EventAttr& attr, Scope scope);

  // The frequency or period that the event's own terms or the request ask for, if either does.
  std::optional<std::uint64_t> asked_frequency_hz(const Selection& selection) const;
  std::optional<std::uint64_t> asked_period(const Selection& selection) const;
  void set_rate(abi::EventAttr& attr, const Selection& selection, const PeriodLimits& limits,
                std::uint64_t default_hz = kDefaultFrequencyHz);
  std::uint64_t fit_period(std::uint64_t period, const PeriodLimits& limits);

  // Address, weight and data source, and those optional fields that the request asks for.
  void sample_memory_fields(abi::EventAttr& attr);
  void sample_physical_address(abi::EventAttr& attr) const;
  // For a backend that has neither physical addresses nor page sizes in its samples.
  void note_virtual_addresses_only();
  void sample_call_chain(abi::EventAttr& attr) const;
  void sample_tick_stack(abi::EventAttr& attr) const;
  // A default rate, lowered where copies of stacks would overfill the rings that the user may have.
  std::uint64_t affordable_hz(std::uint64_t usual_hz) const;
  std::uint64_t usual_timer_hz() const;
  // By -F or -c.
  bool has_asked_rate() const { return request_.period || request_.frequency_hz; }
  // Those that an address is rebuilt from.
  void sample_registers(abi::EventAttr& attr) const;

  // `types` is what the event can sample. Gives the event's index.
  std::size_t add(PlannedEvent event, std::optional<abi::AccessTypes> types);
  void set_ldlat(std::uint64_t cycles) { plan_.ldlat_cycles = cycles; }
  void sample_with_agent(std::uint64_t tick_period_ns, std::uint64_t ticks_per_burst);
  void ignore_lost_count() { plan_.has_true_lost_count = false; }
  void keep_only(abi::CpuMode mode) { plan_.only_mode = mode; }

  // Adds the tracking of tasks and mappings, and hardware's clock ticks. Throws Refused if nothing
  // would be sampled.
  EventPlan finish() &&;

 private:
  bool copies_stacks() const;
  void sample_stack(abi::EventAttr& attr, std::uint32_t usual_bytes) const;
  CpuList wanted_cpus() const;
  PlannedEvent fallback_timer(std::uint64_t tick_period_ns) const;
  void settle_types();
  void note_unsampled_cpus();
  void add_tracking();
  void add_clock_ticks();
  void give_silent_events_the_same_fields();

  const Machine& machine_;
  const Request& request_;
  EventPlan plan_;
  std::uint8_t sampled_ops_ = 0;  // the AccessTypes of all events together
};

}  // namespace memprof::backend
