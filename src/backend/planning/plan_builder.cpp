#include "planning/plan_builder.h"

#include <algorithm>
#include <bit>
#include <ctime>
#include <utility>

#include <fmt/format.h>

#include "causes.h"
#include "memprof/abi/user_registers.h"
#include "memprof/base/text.h"
#include "planning/injection.h"

namespace memprof::backend {
namespace {

// IDENTIFIER lets a reader tell events apart before it knows their layouts. CPU costs little, and
// perf c2c needs it.
constexpr std::uint64_t kCommonFields =
    abi::kSampleIdentifier | abi::kSampleIp | abi::kSampleTid | abi::kSampleTime | abi::kSampleCpu;

// Not 1,000, which would fall in step with whatever a program does each millisecond.
constexpr std::uint64_t kClockTicksHz = 997;

// What is copied of a stack. The clock's samples carry the wait, so they get all that a
// record can hold. The kernel stops at the stack's end.
constexpr std::uint32_t kTickStackBytes = kMostStackBytes;
constexpr std::uint32_t kHardwareStackBytes = 16 << 10;
// A ring holds the samples of this part of a second, so that a busy machine loses none.
constexpr std::uint64_t kRingsPerSecond = 16;

bool is_silent(const PlannedEvent& event) {
  return event.role == EventRole::kCounts || event.role == EventRole::kTracks;
}

void track_tasks_and_mappings(abi::EventAttr& attr) {
  attr.mmap = true;
  attr.mmap2 = true;
  attr.mmap_data = true;
  attr.comm = true;
  attr.comm_exec = true;
  attr.task = true;
}

}  // namespace

PlanBuilder::PlanBuilder(std::string_view backend, const Machine& machine, const Request& request)
    : machine_(machine), request_(request), plan_{.backend = std::string(backend)} {}

void PlanBuilder::note(std::string text) {
  if (std::ranges::find(plan_.notes, text) == plan_.notes.end()) {
    plan_.notes.push_back(std::move(text));
  }
}

CpuList PlanBuilder::wanted_cpus() const {
  return request_.cpus.value_or(machine_.pmus.online_cpus());
}

PlannedEvent PlanBuilder::start_event(const Selection& selection, EventRole role) const {
  PlannedEvent event{.name = selection.name, .pmu = "software", .role = role};
  event.cpus = wanted_cpus();
  if (selection.pmu != nullptr) {
    event.pmu = selection.pmu->name;
    event.cpus = common_cpus(event.cpus, selection.pmu->cpus);
  }
  abi::EventAttr& attr = event.attr;
  selection.encoding.apply_to(attr);
  attr.sample_type = kCommonFields;
  attr.sample_id_all = true;
  attr.read_format = abi::kReadId | (machine_.features.lost_count ? abi::kReadLost : 0);
  attr.inherit = request_.inherit && request_.target != Target::kCpuWide;
  attr.disabled = true;
  attr.enable_on_exec = request_.target == Target::kLaunched && !request_.delayed;
  return event;
}

Scope PlanBuilder::scope() const {
  const bool narrowed = request_.scope == Scope::kPermitted && !machine_.permissions.kernel_code;
  return narrowed ? Scope::kUserOnly : request_.scope;
}

void PlanBuilder::limit_scope(abi::EventAttr& attr, Scope scope) {
  attr.exclude_user = scope == Scope::kKernelOnly;
  attr.exclude_kernel = scope == Scope::kUserOnly;
  attr.exclude_hv = scope == Scope::kUserOnly;
}

std::optional<std::uint64_t> PlanBuilder::asked_frequency_hz(const Selection& selection) const {
  const pmu::Encoding& terms = selection.encoding;
  return terms.frequency_hz || terms.period ? terms.frequency_hz : request_.frequency_hz;
}

std::optional<std::uint64_t> PlanBuilder::asked_period(const Selection& selection) const {
  const pmu::Encoding& terms = selection.encoding;
  return terms.frequency_hz || terms.period ? terms.period : request_.period;
}

void PlanBuilder::set_rate(abi::EventAttr& attr, const Selection& selection,
                           const PeriodLimits& limits, std::uint64_t default_hz) {
  attr.sample_type |= abi::kSamplePeriod;
  if (const auto period = asked_period(selection)) {
    attr.sample_period = fit_period(*period, limits);
    return;
  }
  const std::uint64_t wanted_hz = asked_frequency_hz(selection).value_or(affordable_hz(default_hz));
  attr.freq = true;
  attr.sample_period = std::min(wanted_hz, machine_.max_sample_rate_hz);
  if (attr.sample_period != wanted_hz) {
    note(fmt::format("sampling at {} Hz: kernel.perf_event_max_sample_rate allows no more",
                     with_commas(attr.sample_period)));
  }
}

std::uint64_t PlanBuilder::fit_period(std::uint64_t period, const PeriodLimits& limits) {
  const std::uint64_t fitted = std::clamp(period - period % limits.step, limits.min, limits.max);
  if (fitted != period) {
    const std::string rule = period < limits.min ? "takes nothing shorter"
                             : period > limits.max
                                 ? "takes nothing longer"
                                 : fmt::format("needs a multiple of {}", limits.step);
    note(fmt::format("the period is {}, not {}: the {} backend {}", with_commas(fitted),
                     with_commas(period), plan_.backend, rule));
  }
  return fitted;
}

void PlanBuilder::sample_memory_fields(abi::EventAttr& attr) {
  attr.sample_type |= abi::kSampleAddr | abi::kSampleDataSrc;
  attr.sample_type |=
      machine_.features.weight_struct ? abi::kSampleWeightStruct : abi::kSampleWeight;
  if (request_.physical_addresses) {
    sample_physical_address(attr);
  }
  if (request_.data_page_size && machine_.features.data_page_size) {
    attr.sample_type |= abi::kSampleDataPageSize;
  } else if (request_.data_page_size) {
    note("--data-page-size has no effect: samples carry a page size only from Linux 5.11 on");
  }
  sample_call_chain(attr);
  sample_stack(attr, kHardwareStackBytes);
}

void PlanBuilder::sample_physical_address(abi::EventAttr& attr) const {
  // Not a Refused: falling back to a backend with no physical addresses would help nobody.
  if (!machine_.permissions.kernel_code) {
    throw needs_privilege(machine_, "recording physical addresses", kParanoidForKernel).error();
  }
  attr.sample_type |= abi::kSamplePhysAddr;
}

void PlanBuilder::note_virtual_addresses_only() {
  if (request_.physical_addresses) {
    note(fmt::format("--phys-data has no effect: the {} backend sees virtual addresses only",
                     plan_.backend));
  }
  if (request_.data_page_size) {
    note(fmt::format("--data-page-size has no effect: the {} backend takes page sizes from /proc",
                     plan_.backend));
  }
}

void PlanBuilder::sample_call_chain(abi::EventAttr& attr) const {
  if (request_.call_chains) {
    attr.sample_type |= abi::kSampleCallchain;
    // Recent kernels want the right to profile the kernel for a chain without this bit, even if
    // the event itself excludes the kernel.
    attr.exclude_callchain_kernel = attr.exclude_kernel;
  }
}

bool PlanBuilder::copies_stacks() const {
  const host::Architecture architecture = machine_.pmus.cpu().architecture;
  return request_.call_chains && request_.stack_bytes != 0 &&
         request_.scope != Scope::kKernelOnly &&
         (architecture == host::Architecture::kX86 || architecture == host::Architecture::kArm64);
}

void PlanBuilder::sample_stack(abi::EventAttr& attr, std::uint32_t usual_bytes) const {
  if (copies_stacks()) {
    sample_registers(attr);
    attr.sample_type |= abi::kSampleStackUser;
    attr.sample_stack_user = request_.stack_bytes.value_or(usual_bytes);
  }
}

void PlanBuilder::sample_tick_stack(abi::EventAttr& attr) const {
  sample_stack(attr, kTickStackBytes);
}

std::uint64_t PlanBuilder::affordable_hz(std::uint64_t usual_hz) const {
  if (!copies_stacks()) {
    return usual_hz;
  }
  const std::size_t cpus = std::max<std::size_t>(machine_.pmus.online_cpus().size(), 1);
  std::uint64_t ring_bytes = stack_ring_bytes(cpus);
  if (const auto [each_kib, shared_bytes] = machine_.memory; each_kib && shared_bytes) {
    ring_bytes = std::min(ring_bytes, std::bit_floor(*each_kib * 1024 + *shared_bytes / cpus));
  }
  const std::uint64_t held = ring_bytes / request_.stack_bytes.value_or(kTickStackBytes);
  // One less, so that it is no round number.
  return std::min(usual_hz, std::max<std::uint64_t>(held, 2) * kRingsPerSecond - 1);
}

std::uint64_t PlanBuilder::usual_timer_hz() const {
  // A tick costs a guest about 12 microseconds, so the hardware backends' rate would add 5% to a
  // run.
  constexpr std::uint64_t kTimerFrequencyHz = 2000;
  // A copy of the stack can double that cost.
  constexpr std::uint64_t kFrequencyWithStacksHz = 997;
  return copies_stacks() ? kFrequencyWithStacksHz : kTimerFrequencyHz;
}

void PlanBuilder::sample_registers(abi::EventAttr& attr) const {
  const bool is_arm = machine_.pmus.cpu().architecture == host::Architecture::kArm64;
  attr.sample_type |= abi::kSampleRegsUser;
  attr.sample_regs_user = is_arm ? abi::kUserRegistersArm64 : abi::kUserRegistersX86;
}

std::size_t PlanBuilder::add(PlannedEvent event, std::optional<abi::AccessTypes> types) {
  sampled_ops_ |= types ? static_cast<std::uint8_t>(*types) : std::uint8_t{0};
  plan_.events.push_back(std::move(event));
  return plan_.events.size() - 1;
}

void PlanBuilder::sample_with_agent(std::uint64_t tick_period_ns, std::uint64_t ticks_per_burst) {
  plan_.agent = {.path = machine_.agent.path,
                 .probe = true,
                 .tick_period_ns = tick_period_ns,
                 .ticks_per_burst = ticks_per_burst,
                 .timer = fallback_timer(tick_period_ns)};
}

// Its ticks join the agents', so it has their clock. It does not have their usual period, since the
// kernel gives no tick to a task that ends within one.
PlannedEvent PlanBuilder::fallback_timer(std::uint64_t tick_period_ns) const {
  constexpr std::uint64_t kSecondNs = 1'000'000'000;
  const Selection clock{
      .name = "task-clock",
      .encoding = {.type = abi::kTypeSoftware, .config = {abi::kSoftwareTaskClock}}};
  PlannedEvent timer = start_event(clock, EventRole::kTimerTicks);
  abi::EventAttr& attr = timer.attr;
  attr.enable_on_exec = false;
  limit_scope(attr, Scope::kUserOnly);
  sample_call_chain(attr);
  sample_tick_stack(attr);
  sample_registers(attr);
  track_tasks_and_mappings(attr);
  attr.sample_type |= abi::kSamplePeriod;
  const std::uint64_t wanted_hz =
      has_asked_rate() ? std::max<std::uint64_t>(kSecondNs / tick_period_ns, 1) : usual_timer_hz();
  attr.sample_period = kSecondNs / std::min(affordable_hz(wanted_hz), machine_.max_sample_rate_hz);
  attr.use_clockid = true;
  attr.clockid = CLOCK_MONOTONIC_RAW;
  return timer;
}

void PlanBuilder::settle_types() {
  const auto wanted_ops = static_cast<std::uint8_t>(request_.types);
  if ((sampled_ops_ & wanted_ops) == 0 && !request_.events.empty()) {
    throw UsageError(
        fmt::format("none of the events samples {}", abi::accesses_text(request_.types)),
        "leave out -t, or name an event that does");
  }
  if ((sampled_ops_ & wanted_ops) == 0) {
    throw Refused({fmt::format("this processor has no event that samples {}",
                               abi::accesses_text(request_.types)),
                   "leave out -t, or use --backend timer, which sees loads and stores"});
  }
  plan_.types = static_cast<abi::AccessTypes>(sampled_ops_ & wanted_ops);
  plan_.filters_in_software = (sampled_ops_ & ~wanted_ops) != 0;
}

void PlanBuilder::note_unsampled_cpus() {
  CpuList unsampled = wanted_cpus();
  for (const PlannedEvent& event : plan_.events) {
    std::erase_if(unsampled,
                  [&](std::uint32_t cpu) { return std::ranges::binary_search(event.cpus, cpu); });
  }
  if (!unsampled.empty()) {
    note(fmt::format("nothing is sampled on CPUs {}: none of the events can run there",
                     cpu_list_text(unsampled)));
  }
}

// A mapping made on one CPU is used on all, and one made before a delay ends is used after it.
// So the first event can do the tracking only if it runs everywhere, and from the start.
void PlanBuilder::add_tracking() {
  PlannedEvent& first = plan_.events.front();
  const bool writes_samples =
      first.role == EventRole::kSamples || first.role == EventRole::kTimerTicks;
  if (plan_.agent.probe ||
      (writes_samples && first.cpus == machine_.pmus.online_cpus() && !request_.delayed)) {
    track_tasks_and_mappings(first.attr);
    return;
  }
  const Selection dummy{.name = "dummy:u",
                        .encoding = {.type = abi::kTypeSoftware, .config = {abi::kSoftwareDummy}}};
  PlannedEvent tracker = start_event(dummy, EventRole::kTracks);
  tracker.cpus = machine_.pmus.online_cpus();
  tracker.attr.sample_period = 1;
  tracker.attr.enable_on_exec = request_.target == Target::kLaunched;
  // SPE records may not name their thread, which is then known from who was running.
  tracker.attr.context_switch = first.role == EventRole::kSpeTrace;
  limit_scope(tracker.attr, Scope::kUserOnly);
  track_tasks_and_mappings(tracker.attr);
  plan_.events.push_back(std::move(tracker));
}

void PlanBuilder::add_clock_ticks() {
  const bool is_cpu_wide = request_.target == Target::kCpuWide;
  const Selection clock{
      .name = "clock-ticks",
      .encoding = {.type = abi::kTypeSoftware,
                   .config = {is_cpu_wide ? abi::kSoftwareCpuClock : abi::kSoftwareTaskClock}}};
  PlannedEvent ticks = start_event(clock, EventRole::kTimerTicks);
  abi::EventAttr& attr = ticks.attr;
  limit_scope(attr, scope());
  attr.exclude_idle = is_cpu_wide;
  attr.freq = true;
  attr.sample_period = std::min(affordable_hz(kClockTicksHz), machine_.max_sample_rate_hz);
  // perf script prints a field only if every event of the file has it.
  const abi::EventAttr& sampled = std::ranges::find_if_not(plan_.events, is_silent)->attr;
  attr.sample_type = sampled.sample_type | abi::kSamplePeriod;
  attr.exclude_callchain_kernel = sampled.exclude_callchain_kernel;
  const host::Architecture architecture = machine_.pmus.cpu().architecture;
  if (architecture == host::Architecture::kX86 || architecture == host::Architecture::kArm64) {
    sample_registers(attr);
  }
  sample_tick_stack(attr);
  plan_.events.push_back(std::move(ticks));
}

// They write no samples, but perf script prints a field only if every event of the file has it.
void PlanBuilder::give_silent_events_the_same_fields() {
  // In the file, the timer's registers have become an address and a data source.
  const std::uint64_t fields =
      (std::ranges::find_if_not(plan_.events, is_silent)->attr.sample_type &
       ~(abi::kSampleRegsUser | abi::kSampleStackUser)) |
      abi::kSampleAddr | abi::kSampleDataSrc;
  for (PlannedEvent& event : plan_.events) {
    if (is_silent(event)) {
      event.attr.sample_type = fields;
      event.attr.exclude_callchain_kernel = true;
    }
  }
}

EventPlan PlanBuilder::finish() && {
  settle_types();
  note_unsampled_cpus();
  add_tracking();
  give_silent_events_the_same_fields();
  if (plan_.has_hardware()) {
    add_clock_ticks();
  }
  plan_.agent.insists = request_.insists_on_agent();
  plan_heap_tracking(machine_, request_, plan_.agent);
  // Samples must be on the heap log's clock. A trace has its own, which the agent reads instead.
  // With a clock id Intel's driver also stops batching samples, which would blur their times.
  // The timer loses nothing by one, and can then be related to the times in a jitdump.
  if ((plan_.agent.heap || !plan_.has_hardware()) && !plan_.traces()) {
    for (PlannedEvent& event : plan_.events) {
      event.attr.use_clockid = true;
      event.attr.clockid = CLOCK_MONOTONIC_RAW;
    }
  }
  return std::move(plan_);
}

}  // namespace memprof::backend
