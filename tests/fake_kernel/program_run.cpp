#include "fake_kernel/program_run.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <ctime>
#include <utility>
#include <vector>

#include "memprof/abi/task_records.h"
#include "memprof/abi/trace_records.h"

namespace memprof::test {
namespace {

constexpr std::uint32_t kPidOnWholeCpus = 4242;
// A 25 MHz counter that started a while after the clock.
constexpr std::uint64_t kClockZeroNs = 5'000'000'000;
constexpr std::uint64_t kNsPerTick = 40;
constexpr double kCyclesPerNs = 3;
constexpr std::uint64_t kInstructionBytes = 4;
constexpr std::uint64_t kStepNs = 25 * kNsPerTick;

bool level_is_sampled(const abi::EventAttr& attr, const FakeAccess& access) {
  return access.in_kernel ? !attr.exclude_kernel : !attr.exclude_user;
}

bool is_clock(const FakeEvent& event) {
  const abi::EventAttr& attr = event.call.attr;
  return attr.type == abi::kTypeSoftware &&
         (attr.config == abi::kSoftwareCpuClock || attr.config == abi::kSoftwareTaskClock);
}

// A clock turns a frequency into a period of nanoseconds.
abi::EventAttr as_opened(const FakeEvent& event) {
  abi::EventAttr attr = event.call.attr;
  if (is_clock(event) && attr.freq) {
    attr.freq = false;
    attr.sample_period = 1'000'000'000 / attr.sample_period;
  }
  return attr;
}

}  // namespace

void ProgramRun::publish_clock(abi::ControlPage& page) {
  page.capabilities = abi::kCapUserTimeZero | abi::kCapUserTimeShort;
  page.time_shift = 22;
  page.time_mult = kNsPerTick << page.time_shift;
  page.time_zero = kClockZeroNs;
  page.time_mask = (std::uint64_t{1} << 56) - 1;
}

bool ProgramRun::watches(const FakeEvent& event, Place place) const {
  const OpenCall& call = event.call;
  const bool inherited = call.pid == static_cast<pid_t>(pid_) && call.attr.inherit &&
                         !old_threads_.contains(place.tid);
  const bool follows_task =
      call.pid == -1 || call.pid == static_cast<pid_t>(place.tid) || inherited;
  return event.enabled && event.ring && follows_task &&
         (call.cpu == -1 || call.cpu == static_cast<int>(place.cpu));
}

// A loss is reported only once a later record fits.
void ProgramRun::emit(FakeEvent& event, Place place, const Encode& encode) const {
  const abi::SampleLayout layout(event.call.attr);
  const abi::SampleId id{pid_, place.tid, now_ns_, event.id, place.cpu};
  std::uint64_t& losses = event.ring->unreported_losses;
  ByteBuffer records;
  if (losses != 0) {
    abi::encode_lost(records, {event.id, losses}, layout, id);
  }
  encode(records, layout, id);
  const bool written = event.ring->write(records.bytes());
  losses = written ? 0 : losses + 1;
  event.lost += written ? 0 : 1;
}

void ProgramRun::broadcast(Place place, bool (*wants)(const abi::EventAttr&),
                           const Encode& encode) {
  now_ns_ += kStepNs;
  for (auto& [fd, event] : events_) {
    if (watches(event, place) && wants(event.call.attr)) {
      emit(event, place, encode);
    }
  }
}

void ProgramRun::start() {
  for (const auto& [fd, event] : events_) {
    old_threads_.insert(event.call.pid > 0 ? static_cast<std::uint32_t>(event.call.pid)
                                           : kPidOnWholeCpus);
  }
  pid_ = old_threads_.empty() ? kPidOnWholeCpus : *old_threads_.begin();
  threads_ = old_threads_;
  now_ns_ = 2 * kClockZeroNs;
  const Place place{.cpu = 0, .tid = pid_};
  broadcast(
      place, [](const abi::EventAttr& attr) { return attr.comm; },
      [&](ByteBuffer& out, auto& layout, auto& id) {
        abi::encode_comm(out, {pid_, pid_, kFakeProgramName, true}, layout, id);
      });
  abi::MmapRecord mapping{.pid = pid_,
                          .tid = pid_,
                          .start = kFakeCodeStart,
                          .length = 1 << 20,
                          .inode = 1,
                          .prot = abi::kProtRead | abi::kProtExecute,
                          .flags = abi::kMapPrivate,
                          .path = machine_.program_path};
  const Encode encode_mapping = [&](ByteBuffer& out, auto& layout, auto& id) {
    abi::encode_mmap2(out, mapping, layout, id);
  };
  broadcast(
      place, [](const abi::EventAttr& attr) { return attr.mmap && attr.mmap2; }, encode_mapping);
  mapping.start = kFakeDataStart;
  mapping.inode = 2;
  mapping.prot = abi::kProtRead | abi::kProtWrite;
  mapping.path = kFakeDataPath;
  broadcast(
      place, [](const abi::EventAttr& attr) { return attr.mmap_data && attr.mmap2; },
      encode_mapping);
}

void ProgramRun::start_thread(Place place) {
  broadcast(
      {.cpu = 0, .tid = pid_}, [](const abi::EventAttr& attr) { return attr.task; },
      [&](ByteBuffer& out, auto& layout, auto& id) {
        abi::encode_task(out, abi::RecordType::kFork, {pid_, pid_, place.tid, pid_, now_ns_},
                         layout, id);
      });
}

void ProgramRun::switch_to(Place place) {
  const auto announce = [&](std::uint32_t tid, std::uint32_t other_tid, std::uint16_t misc) {
    now_ns_ += kStepNs;
    for (auto& [fd, event] : events_) {
      if (!watches(event, {place.cpu, tid}) || !event.call.attr.context_switch) {
        continue;
      }
      const bool cpu_wide = event.call.pid == -1;
      emit(event, {place.cpu, tid}, [&](ByteBuffer& out, auto& layout, auto& id) {
        const auto type = cpu_wide ? abi::RecordType::kSwitchCpuWide : abi::RecordType::kSwitch;
        abi::encode_record(out, type, misc, [&] {
          if (cpu_wide) {
            out.put(std::array{other_tid == 0 ? 0 : pid_, other_tid});
          }
          layout.encode_trailer(out, id);
        });
      });
    }
  };
  const std::uint32_t previous = std::exchange(tid_by_cpu_[place.cpu], place.tid);
  if (previous != 0) {
    announce(previous, place.tid, abi::kMiscSwitchOut);
  }
  announce(place.tid, previous, 0);
}

// PEBS and IBS note the operation, and interrupt some time after it.
std::vector<std::uint64_t> ProgramRun::call_chain(const FakeEvent& event,
                                                  const FakeAccess& access) const {
  const Driver driver = machine_.driver_of(*event.pmu);
  const bool is_late = driver == Driver::kIntel || driver == Driver::kIbs;
  std::vector<std::uint64_t> chain;
  if (is_late && access.enters_kernel && !event.call.attr.exclude_callchain_kernel) {
    chain = {abi::kContextKernel, kFakeKernelStart + 0x300, kFakeKernelStart + 0x400};
  }
  if (is_late && !access.stack_at_interrupt.empty()) {
    chain.push_back(abi::kContextUser);
    for (const std::uint64_t offset : access.stack_at_interrupt) {
      chain.push_back(kFakeCodeStart + offset);
    }
    return chain;
  }
  const std::uint64_t skid = is_late ? 5 : is_clock(event) ? 1 : 0;
  chain.insert(chain.end(), {access.in_kernel ? abi::kContextKernel : abi::kContextUser,
                             access.ip() + skid * kInstructionBytes});
  if (access.in_kernel) {
    chain.push_back(abi::kContextUser);
  }
  chain.push_back(kFakeCodeStart + 0x200);
  return chain;
}

void ProgramRun::write_sample(FakeEvent& event, const FakeAccess& access, Place place,
                              std::uint64_t period) {
  const abi::EventAttr& attr = event.call.attr;
  std::optional<abi::Sample> sample = sample_of(machine_, event, access);
  if (!sample || attr.sample_period == 0) {
    return;
  }
  const std::vector<std::uint64_t> chain = call_chain(event, access);
  std::vector<std::uint64_t> registers(
      static_cast<std::size_t>(std::popcount(attr.sample_regs_user)));
  sample->id = event.id;
  // An interrupt lets the instruction finish first.
  sample->ip = access.ip() + (is_clock(event) ? kInstructionBytes : 0);
  sample->pid = pid_;
  sample->tid = place.tid;
  // The default clock is not one that a program can read.
  const bool is_raw = attr.use_clockid && attr.clockid == CLOCK_MONOTONIC_RAW;
  sample->time =
      access.when ? access.when->monotonic_raw_ns + (is_raw ? 0 : kClockZeroNs) : now_ns_;
  sample->cpu = place.cpu;
  sample->period = period;
  sample->callchain = std::as_bytes(std::span(chain));
  sample->regs_abi = abi::kRegsAbi64;
  sample->user_regs = std::as_bytes(std::span(registers));
  if (attr.samples(abi::kSampleStackUser) && !access.stack_words.empty()) {
    constexpr std::uint64_t kStackPointer = 0x7ffc00000000;
    std::ranges::copy(std::array{kStackPointer + 8, kStackPointer, sample->ip}, &registers.at(6));
    sample->user_stack = std::as_bytes(std::span(access.stack_words));
  }
  const auto mode = access.in_kernel ? abi::CpuMode::kKernel : abi::CpuMode::kUser;
  emit(event, place, [&](ByteBuffer& out, auto& layout, auto&) {
    layout.encode(out, *sample, static_cast<std::uint16_t>(mode));
  });
}

void ProgramRun::write_trace(FakeEvent& event, const FakeAccess& access, Place place) {
  if (event.trace_stopped || !spe_filters_pass(event.call.attr, access)) {
    return;
  }
  const bool has_context = machine_.pid_in_contextidr && machine_.allows_kernel();
  const ByteBuffer record =
      spe_record_of(event.call.attr, access, has_context ? std::optional(place.tid) : std::nullopt,
                    access.when ? access.when->counter : (now_ns_ - kClockZeroNs) / kNsPerTick);
  if (!event.ring->write_trace(record.bytes())) {
    event.trace_stopped = true;
    report_trace(event, abi::kAuxTruncated);
  }
}

void ProgramRun::report_trace(FakeEvent& event, std::uint64_t flags) {
  const std::uint64_t head = event.ring->page().aux_head;
  const std::uint64_t offset = std::exchange(event.ring->reported_aux_head, head);
  if (head == offset && flags == 0) {
    return;
  }
  const auto cpu = static_cast<std::uint32_t>(event.call.cpu);
  emit(event, {cpu, tid_by_cpu_[cpu]}, [&](ByteBuffer& out, auto& layout, auto& id) {
    abi::encode_record(out, abi::RecordType::kAux, 0, [&] {
      out.put(abi::AuxRecord{offset, head - offset, flags});
      layout.encode_trailer(out, id);
    });
  });
}

bool ProgramRun::is_counting(const FakeEvent& event, const FakeAccess& access, Place place) const {
  const int leader = event.call.group_fd;
  return watches(event, place) && (leader == -1 || events_.at(leader).enabled) &&
         level_is_sampled(event.call.attr, access) && event.call.attr.sample_period != 0;
}

void ProgramRun::run_once(const FakeAccess& access, Place place) {
  const bool has_hardware = std::ranges::any_of(
      events_, [](const auto& entry) { return entry.second.call.attr.type != abi::kTypeSoftware; });
  now_ns_ += kStepNs;
  for (auto& [fd, event] : events_) {
    if (!is_counting(event, access, place)) {
      continue;
    }
    if (machine_.driver_of(*event.pmu) == Driver::kSpe) {
      write_trace(event, access, place);
      continue;
    }
    const unsigned samples = is_clock(event) ? access.ticks.value_or(has_hardware ? 0 : 1) : 1;
    for (unsigned sample = 0; sample < samples; ++sample) {
      now_ns_ += sample == 0 ? 0 : kStepNs;
      write_sample(event, access, place, as_opened(event).sample_period);
    }
  }
}

double ProgramRun::events_per_ns(const FakeEvent& event, const FakeAccess& access) const {
  const Driver driver = machine_.driver_of(*event.pmu);
  if (is_clock(event)) {
    return 1;
  }
  if (driver == Driver::kIbs && (event.call.attr.config >> 19 & 1) == 0) {
    return kCyclesPerNs;
  }
  if (driver == Driver::kIbs || driver == Driver::kSpe) {
    return (access.loop->accesses_per_second + access.loop->other_operations_per_second) / 1e9;
  }
  return sample_of(machine_, event, access) ? access.loop->accesses_per_second / 1e9 : 0;
}

// IBS and SPE take whichever operation comes next. A clock comes after the access for as much of
// the time as that takes.
void ProgramRun::sample_loop(FakeEvent& event, const FakeAccess& access, Place place,
                             std::uint64_t period) {
  const Driver driver = machine_.driver_of(*event.pmu);
  const FakeLoop& loop = *access.loop;
  double chance = 1;
  if (is_clock(event)) {
    chance = loop.accesses_per_second * access.latency / kCyclesPerNs / 1e9;
  } else if (driver == Driver::kIbs || driver == Driver::kSpe) {
    chance =
        loop.accesses_per_second / (loop.accesses_per_second + loop.other_operations_per_second);
  }
  FakeAccess taken = access;
  if (std::ldexp(static_cast<double>(random_()), -64) >= chance) {
    taken = {.op = FakeOp::kBranch, .latency = 1, .code_offset = access.code_offset + 0x80};
  }
  if (driver == Driver::kSpe) {
    write_trace(event, taken, place);
  } else {
    write_sample(event, taken, place, period);
  }
}

// Time goes from each overflow, or tick of the scheduler, to the next.
void ProgramRun::run_loop(const FakeAccess& access, Place place) {
  struct Running {
    FakeEvent* event;
    SamplingCounter* counter;
    double per_ns;
  };
  constexpr double kShortestPeriod = 128;
  constexpr double kTickNs = SamplingCounter::kTickNs;
  std::vector<Running> running;
  for (auto& [fd, event] : events_) {
    if (const double per_ns = is_counting(event, access, place) ? events_per_ns(event, access) : 0;
        per_ns > 0) {
      const auto counter = counters_.try_emplace(event.id, as_opened(event), kShortestPeriod).first;
      running.push_back({&event, &counter->second, per_ns});
    }
  }
  auto now = static_cast<double>(now_ns_);
  for (const double end = now + access.loop->duration_ns; now < end;) {
    const double tick = (std::floor(now / kTickNs) + 1) * kTickNs;
    double next = std::min(end, tick);
    for (const Running& each : running) {
      next = std::min(next, now + std::ceil(each.counter->left() / each.per_ns));
    }
    now_ns_ = static_cast<std::uint64_t>(next);
    for (const Running& each : running) {
      each.counter->count((next - now) * each.per_ns);
      if (each.counter->left() == 0) {
        sample_loop(*each.event, access, place, each.counter->overflow(next));
      }
      if (next == tick && each.event->call.group_fd == -1) {
        each.counter->tick();
      }
    }
    now = next;
  }
}

void ProgramRun::run(std::span<const FakeAccess> accesses) {
  for (const FakeAccess& access : accesses) {
    const Place place{access.cpu, pid_ + access.thread};
    if (threads_.insert(place.tid).second) {
      start_thread(place);
    }
    if (tid_by_cpu_[place.cpu] != place.tid) {
      switch_to(place);
    }
    if (access.loop) {
      run_loop(access, place);
    } else {
      run_once(access, place);
    }
  }
  for (auto& [fd, event] : events_) {
    if (machine_.driver_of(*event.pmu) == Driver::kSpe && event.ring) {
      report_trace(event, 0);
    }
  }
}

}  // namespace memprof::test
