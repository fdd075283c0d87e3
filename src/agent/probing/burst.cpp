#include "probing/burst.h"

#include <sys/auxv.h>
#include <sys/resource.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "lifecycle.h"
#include "memprof/runahead/guarded.h"
#include "memprof/runahead/levels.h"
#include "memprof/runahead/runahead.h"
#include "probing/address_map.h"
#include "probing/decoder_library.h"
#include "probing/probing.h"
#include "probing/signals/delivery.h"
#include "probing/signals/dispositions.h"
#include "probing/signals/interrupted_calls.h"
#include "probing/thread_ticks.h"
#include "probing/tick_gate.h"
#include "probing/tracer.h"
#include "session.h"

// The linker defines these.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start, __etext;  // NOLINT

namespace memprof::agent::probing {
namespace {

constinit runahead::Environment shared_environment;
alignas(64) constinit runahead::RecentSharing recent_sharing{};
alignas(64) constinit runahead::RecentTicks recent_ticks{};

channel::TickRegisters tick_registers(const ucontext_t& context) {
  constexpr std::array kOrder{REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                              REG_RBP, REG_RSP, REG_RIP, REG_EFL, REG_R8,  REG_R9,
                              REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  channel::TickRegisters registers;
  std::ranges::transform(kOrder, registers.begin(),
                         [&](int number) { return register_of(context, number); });
  return registers;
}

// A burst's questions about the pages that it meets.
struct PageChecks {
  unsigned queries_left = 4;  // many would disturb the caches
  bool met_unknown_page = false;
};

bool may_read_page(void* context, std::uint64_t address) {
  auto& checks = *static_cast<PageChecks*>(context);
  AddressInfo place = look_up(address);
  if (!place.is_known && checks.queries_left > 0) {
    --checks.queries_left;
    place = query_place(address);
  }
  checks.met_unknown_page |= !place.is_known;
  return place.may_be_read;
}

bool is_named_code(const AddressInfo& place) { return place.may_be_named() && place.is_code; }

// An address in a mapping that the recorder has not been told of would take the name of whatever
// was there before. These two tell it if they can.
bool may_name_code(std::uintptr_t ip) {
  return is_named_code(look_up(ip)) || is_named_code(query_place(ip));
}

template <typename Access>
bool may_name(const Access& access) {
  return may_name_code(access.ip) &&
         (look_up(access.address).may_be_named() || query_place(access.address).may_be_named());
}

// Leaves out those that may not be named.
std::span<const channel::AccessSample> convert(ThreadTicks& ticks,
                                               std::span<const runahead::PickedAccess> accesses) {
  std::size_t count = 0;
  for (const runahead::PickedAccess& access : accesses) {
    if (!may_name(access)) {
      continue;
    }
    ticks.accesses[count] = {
        .ip = access.ip,
        .address = access.address,
        .latency = access.latency_cycles,
        .data_src = runahead::data_source_word(access.is_store ? abi::kOpStore : abi::kOpLoad,
                                               access.level, access.is_locked, access.tlb),
        .callers = ticks.stack.callers_of(access, ticks.access_callers[count])};
    ++count;
  }
  return {ticks.accesses.data(), count};
}

std::span<const channel::StallRecord> convert(ThreadTicks& ticks,
                                              std::span<const runahead::Stall> stalls) {
  std::size_t count = 0;
  for (const runahead::Stall& stall : stalls) {
    const auto op = static_cast<std::uint8_t>((stall.is_load ? abi::kOpLoad : 0) |
                                              (stall.is_store ? abi::kOpStore : 0));
    ticks.stalls[count++] = {
        .ip = stall.ip,
        .address = may_name(stall) ? stall.address : 0,
        .data_src = runahead::data_source_word(op, stall.level, stall.is_locked, stall.tlb),
        .waiting_ip = stall.waiting_ip,
        .landings = stall.landings,
        .line_cycles = stall.line_cycles,
        .walk_cycles = stall.walk_cycles,
        .executions = stall.executions,
        .stride = stall.stride,
        .interval = stall.interval,
        .is_dependent = stall.is_dependent,
        .is_restarted = stall.is_restarted,
        .scan = stall.scan};
  }
  return {ticks.stalls.data(), count};
}

std::span<const abi::LineUse> convert(ThreadTicks& ticks, std::span<const abi::LineUse> lines) {
  return {ticks.lines.begin(),
          std::ranges::copy_if(lines, ticks.lines.begin(), may_name<abi::LineUse>).out};
}

// Whether another task has had the CPU, and so its caches, for a while since the last tick.
bool was_preempted(ThreadTicks& ticks, std::uint64_t cpu_time_ns) {
  constexpr std::uint64_t kHarmlessGapNs = 200'000;
  rusage usage{};
  return now() - ticks.last_tick_time > cpu_time_ns + kHarmlessGapNs &&
         !failed(system_call(SYS_getrusage, RUSAGE_THREAD, &usage)) &&
         std::exchange(ticks.preemptions, usage.ru_nivcsw) != usage.ru_nivcsw;
}

// A fault while its signal is blocked would be fatal. One that is pending must stay so.
bool let_faults_in(ThreadTicks& ticks, const ucontext_t& interrupted) {
  const SignalSet blocked = kernel_set(interrupted.uc_sigmask) & kFaultSignals;
  if (is_traced() || !faults_are_guarded() ||
      (blocked != 0 && (pending_signals() & blocked) != 0)) {
    return false;
  }
  // A call such as ppoll has a mask of its own, which the frame does not show.
  if (has_fresh_interruption(interrupted) || ticks.has_rewound_call) {
    return false;
  }
  ticks.faults_let_in = blocked;
  if (blocked != 0 && failed(change_mask(SIG_UNBLOCK, blocked))) {
    ticks.faults_let_in = 0;
    return false;
  }
  return true;
}

void shut_faults_out(ThreadTicks& ticks) {
  if (ticks.faults_let_in != 0) {
    change_mask(SIG_BLOCK, ticks.faults_let_in);
    ticks.faults_let_in = 0;
    resend_deferred(ticks);
  }
}

// One tick of each group, at random: a fixed one could fall in step with the program's phases.
bool is_burst_due(ThreadTicks& ticks, std::uint64_t time) {
  if (ticks.ticks_left_in_group == 0) {
    ticks.ticks_left_in_group = std::max<std::uint64_t>(session().settings.ticks_per_burst, 1);
    ticks.left_at_burst = (time * kHashMultiplier >> 32) % ticks.ticks_left_in_group;
  }
  return --ticks.ticks_left_in_group == ticks.left_at_burst;
}

// After the burst, since reading the map disturbs the caches.
void refresh_for_tick(const ucontext_t& interrupted, bool met_unknown_page = false) {
  if (!may_name_code(register_of(interrupted, REG_RIP))) {
    refresh_address_map(RefreshCause::kCode);
  } else {
    refresh_address_map(met_unknown_page ? RefreshCause::kData : RefreshCause::kChanges);
  }
}

void find_callers_only(ThreadTicks& ticks, const ucontext_t& interrupted,
                       channel::BurstRecord& burst) {
  heap::on_burst(0);
  refresh_for_tick(interrupted);
  if (session().settings.call_chains && let_faults_in(ticks, interrupted)) {
    ticks.stack.unwind(interrupted);
    burst.callers = ticks.stack.callers();
    shut_faults_out(ticks);
  }
}

void run_if_safe(ThreadTicks& ticks, const ucontext_t& interrupted, channel::BurstRecord& burst,
                 bool has_read_files) {
  const bool has_loaded = load_decoder();
  const bool is_disturbed = was_preempted(ticks, burst.cpu_time_ns) || has_read_files || has_loaded;
  const std::optional<runahead::ZydisFunctions> zydis = decoder();
  PageChecks page_checks;
  runahead::Environment environment = shared_environment;
  environment.may_read_context = &page_checks;
  channel::copy_levels(session().channel.header().levels, environment.calibration.levels);
  environment.has_other_threads = may_have_other_threads();
  environment.watched_address = heap::entry_marker();
  environment.zydis = zydis.value_or(runahead::ZydisFunctions{});
  environment.must_end = &ticks.holds_urgent_signal;
  if (!let_faults_in(ticks, interrupted)) {
    refresh_for_tick(interrupted);
    return;
  }
  auto& workspace = *reinterpret_cast<runahead::Workspace*>(ticks.workspace.data());
  const runahead::Burst found =
      runahead::run_burst(environment, workspace, interrupted, is_disturbed);
  // After the burst, since the walk brings lines into the cache.
  if (session().settings.call_chains) {
    ticks.stack.unwind(interrupted);
  }
  shut_faults_out(ticks);

  heap::on_burst(found.watched_stores);
  refresh_for_tick(interrupted, page_checks.met_unknown_page);
  burst.callers = ticks.stack.callers();
  burst.accesses = convert(ticks, found.accesses);
  burst.stalls = convert(ticks, found.stalls);
  burst.lines = convert(ticks, found.lines);
  burst.unnamed_accesses =
      static_cast<std::uint16_t>(found.accesses.size() - burst.accesses.size());
  burst.ending = found.end == channel::BurstEnding::kUnreadable && page_checks.met_unknown_page
                     ? channel::BurstEnding::kNewMapping
                     : found.end;
  burst.lacked_decoder = zydis && zydis->decode_full == nullptr;
  burst.timed = found.timed;
  burst.cold = found.is_cold;
}

// The recorder works out the tick's own address, from a register that points into the same block.
void sight_blocks(const ThreadTicks& ticks, const channel::BurstRecord& burst, std::uint64_t time) {
  std::array<std::uint64_t, std::tuple_size_v<channel::TickRegisters> + runahead::kMaxAccesses +
                                runahead::kMaxStalls>
      room;
  auto* end = std::ranges::copy(*burst.registers, room.begin()).out;
  end = std::ranges::transform(burst.accesses, end, &channel::AccessSample::address).out;
  end = std::ranges::transform(burst.stalls, end, &channel::StallRecord::address).out;
  heap::ForeseenStores stores;
  if (!burst.accesses.empty() || !burst.stalls.empty()) {
    stores.context = ticks.workspace.data();
    stores.include = [](const void* workspace, std::uintptr_t address) {
      return runahead::has_stored_to(*static_cast<const runahead::Workspace*>(workspace), address);
    };
  }
  heap::on_tick(time, {room.begin(), end}, stores);
}

}  // namespace

void prepare_bursts() {
  const channel::Settings& settings = session().settings;
  shared_environment.calibration = settings.calibration;
  shared_environment.may_read = may_read_page;
  shared_environment.mapping_at = readable_mapping_at;
  shared_environment.is_shared = [](std::uint64_t address) { return look_up(address).is_shared; };
  shared_environment.recent_sharing = &recent_sharing;
  shared_environment.recent_ticks = &recent_ticks;
  shared_environment.vdso_address = getauxval(AT_SYSINFO_EHDR);
  shared_environment.agent_code_start = address_of(&__ehdr_start);
  shared_environment.agent_code_bytes = address_of(&__etext) - address_of(&__ehdr_start);
  shared_environment.wants_loads = settings.types != abi::AccessTypes::kStores;
  shared_environment.wants_stores = settings.types != abi::AccessTypes::kLoads;
}

void load_what_ticks_need() {
  refresh_address_map(RefreshCause::kFirst);
  load_decoder();
}

void sample(ThreadTicks& ticks, const ucontext_t& interrupted, std::uint64_t cpu_time_ns) {
  channel::TickRegisters registers = tick_registers(interrupted);
  const std::uint64_t began = now();
  const bool has_burst = is_burst_due(ticks, began);
  channel::BurstRecord burst{
      .registers = &registers,
      .cpu_time_ns = cpu_time_ns,
      .ending = has_burst ? std::optional(channel::BurstEnding::kNotRun) : std::nullopt};
  runahead::note_tick(recent_ticks, registers[channel::kTickIpRegister]);
  keep_up_address_map(cpu_time_ns);
  note_tick_for_tracer(began, cpu_time_ns);
  if (has_burst && MappingCall::is_under_way()) {
    note_changed_mappings();
  }
  // A signal that is held is also blocked, and the next of its kind would go to another thread.
  if (!ticks.holds_urgent_signal && enter_gate()) {
    const bool has_read_map = refresh_address_map(RefreshCause::kFirst);
    const bool has_read_status = (has_burst || session().settings.call_chains) && look_for_tracer();
    if (has_burst) {
      run_if_safe(ticks, interrupted, burst, has_read_map || has_read_status);
    } else {
      find_callers_only(ticks, interrupted, burst);
    }
    if (!ticks.holds_urgent_signal) {
      refresh_address_map(RefreshCause::kRoutine);
    }
    leave_gate();
  }
  ticks.last_tick_time = began;
  if (std::uint64_t& ip = registers[channel::kTickIpRegister]; !is_named_code(look_up(ip))) {
    ip = channel::kUnnamedIp;
  }
  const channel::Stamp sampled_at = stamp();
  if (session().settings.heap && enter_gate()) {
    sight_blocks(ticks, burst, sampled_at.time);
    leave_gate();
  }
  channel::send_burst(session().channel, sampled_at, burst);
}

}  // namespace memprof::agent::probing
