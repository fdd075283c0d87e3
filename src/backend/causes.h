#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "memprof/backend/machine.h"
#include "memprof/backend/refusal.h"
#include "memprof/backend/request.h"
#include "memprof/base/error.h"

// The causes that more than one backend, or both a plan and a failed call, can run into.
namespace memprof::backend {

// This backend cannot serve the request, though another may. Any other Error ends the choice.
class Refused : public Error {
 public:
  explicit Refused(const Refusal& refusal) : Error(refusal.cause, refusal.remedy) {}

  Refusal refusal() const { return {what(), remedy()}; }
};

// The highest perf_event_paranoid at which any user may do each.
inline constexpr int kParanoidForUser = 2;
inline constexpr int kParanoidForKernel = 1;
inline constexpr int kParanoidForCpuWide = 0;

// `what` is the subject of "needs": "sampling kernel code".
Refusal needs_privilege(const Machine& machine, std::string_view what, int paranoid_level);

// perf_event_open is closed to this user. `error_number` is zero if it was not tried.
Refusal perf_events_closed(const Machine& machine, int error_number);

// For a machine with a hypervisor. `feature` is what the guest lacks: "PEBS".
Refusal hidden_by_hypervisor(const Machine& machine, std::string_view feature);

Refusal other_processor(const Machine& machine, std::string_view needed);

Refusal ibs_cannot_follow_tasks(const Machine& machine);

// What the recorder needs on each CPU at the very least, besides a control page.
inline constexpr std::uint64_t kSmallestRingBytes = 16 << 10;
// Nothing if the limits leave room for that, as long as no other profiler uses it up.
std::optional<Refusal> too_little_locked_memory(const Machine& machine);
// `what` is the subject of "does not fit".
Refusal over_locked_memory_limit(const Machine& machine, std::string_view what);

// What keeps this user from opening any event for the request.
std::optional<Refusal> missing_permission(const Machine& machine, const Request& request);

// Why no core PMU is listed. Nothing if one is.
std::optional<Refusal> no_core_pmu(const Machine& machine);

// Nothing if sysfs lists any PMU, as it does wherever perf events exist.
std::optional<Refusal> no_sysfs(const Machine& machine);

}  // namespace memprof::backend
