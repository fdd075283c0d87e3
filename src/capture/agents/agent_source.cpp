#include "agents/agent_source.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>

#include "agents/loaded_code.h"
#include "heap/heap_clock.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "memprof/channel/records.h"
#include "memprof/host/system_files.h"
#include "raw_clock.h"

namespace memprof::capture {
namespace {

using channel::Pool;

// A ring is held only while a burst is copied in, so two for each CPU are seldom all taken. One
// holds half a second of a CPU's bursts, and a full one overflows into the next.
constexpr std::uint64_t kRecordRingsPerCpu = 2;
constexpr std::uint64_t kFewestRecordRings = 8;
constexpr std::uint64_t kMostRecordRings = 128;
constexpr std::uint64_t kRecordRingBytes = 512 << 10;
// Room for one burst with the longest call chains.
constexpr std::uint64_t kSmallestRecordRingBytes = 32 << 10;
// All of it is address space in each recorded process.
constexpr std::uint64_t kMostRecordBytes = 512 << 20;

constexpr channel::PoolSize kSharedHeapRings{.rings = 16, .ring_bytes = 256 << 10};

channel::PoolSize owned_heap_pool_size(const backend::Machine& machine) {
  return {.rings = std::clamp<std::uint64_t>(8 * machine.pmus.online_cpus().size(), 64, 512),
          .ring_bytes = 512 << 10};
}

channel::PoolSize record_pool_size(const backend::Machine& machine, const backend::EventPlan& plan,
                                   const RingRequest& request) {
  if (!plan.agent.probe) {
    return {.rings = kFewestRecordRings, .ring_bytes = kSmallestRecordRingBytes};
  }
  const std::uint64_t rings = std::clamp<std::uint64_t>(
      kRecordRingsPerCpu * machine.pmus.online_cpus().size(), kFewestRecordRings, kMostRecordRings);
  const bool chains = plan.events.front().attr.samples(abi::kSampleCallchain);
  const std::uint64_t wanted = request.data.value_or(kRecordRingBytes * (chains ? 4 : 1));
  return {.rings = rings,
          .ring_bytes = std::clamp(std::bit_ceil(wanted), kSmallestRecordRingBytes,
                                   std::bit_floor(kMostRecordBytes / rings))};
}

channel::SegmentOptions segment_options(const backend::Machine& machine,
                                        const backend::EventPlan& plan,
                                        const std::optional<ProbeCalibration>& calibration,
                                        const RingRequest& request) {
  constexpr std::uint64_t kStrictOvercommit = 2;
  const backend::AgentPlan& agent = plan.agent;
  channel::SegmentOptions options{
      .settings = {.probe = agent.probe,
                   .heap = agent.heap,
                   .all_allocations = agent.all_allocations,
                   .call_chains = plan.events.front().attr.samples(abi::kSampleCallchain),
                   .insists = agent.insists,
                   .types = plan.types,
                   .heap_clock = choose_heap_clock(machine.pmus.paths(), plan),
                   .tick_period_ns = agent.tick_period_ns,
                   .ticks_per_burst = agent.ticks_per_burst},
      .pools = {record_pool_size(machine, plan, request),
                agent.heap ? owned_heap_pool_size(machine) : channel::PoolSize{},
                agent.heap ? kSharedHeapRings : channel::PoolSize{}},
      .allocate_now = host::read_unsigned(machine.pmus.paths().proc() /
                                          "sys/vm/overcommit_memory") == kStrictOvercommit};
  if (calibration) {
    options.settings.calibration = calibration->for_agents;
  }
  return options;
}

}  // namespace

AgentSource::AgentSource(const backend::Machine& machine, const backend::EventPlan& plan,
                         const std::optional<ProbeCalibration>& calibration,
                         const RingRequest& rings)
    : agent_path_(plan.agent.path),
      probe_(plan.agent.probe),
      calibration_(calibration),
      started_at_(raw_clock_now()),
      files_(machine.pmus.paths()),
      segment_(segment_options(machine, plan, calibration, rings),
               [files = files_, insists = plan.agent.insists](int fd) {
                 files.hold(fd);
                 return !insists && is_hazardous_file(fd);
               }),
      records_(plan),
      ring_request_(rings) {
  if (calibration_) {
    segment_.set_levels(calibration_->for_agents.levels);
  }
}

void AgentSource::fall_back_on(host::PerfSyscalls& kernel, const backend::Machine& machine,
                               backend::PlannedEvent timer, pid_t command) {
  records_.hand_over_to(
      fallback_.emplace(kernel, machine, std::move(timer), ring_request_, command));
}

void AgentSource::set_sampling(bool sampling) {
  segment_.set_sampling(sampling);
  if (fallback_) {
    fallback_->set_sampling(sampling);
  }
}

void AgentSource::describe(SourceDescription& description, std::vector<std::string>& notes) {
  description.segment = &segment_;
  description.files = files_;
  if (!probe_) {
    return;
  }
  description.events.front().ids = {channel::kAccessEventId};
  description.events.back().ids = {channel::kTickEventId, channel::kTimerEventId};
  if (calibration_) {
    description.level_times = calibration_->times;
  }
  if (ring_request_.data && *ring_request_.data != ring_bytes()) {
    notes.push_back(fmt::format(
        "each buffer is {}, not {}: the probe backend takes a power of two from {} to {} in all",
        size_text(ring_bytes()), size_text(*ring_request_.data),
        size_text(kSmallestRecordRingBytes), size_text(kMostRecordBytes)));
  }
  if (ring_request_.aux) {
    notes.emplace_back("the second size of -m has no effect: only Arm SPE has a trace buffer");
  }
}

host::ChildProcess::Variables AgentSource::variables() const {
  const char* const own = std::getenv("LD_PRELOAD");
  if (own == nullptr) {
    return {{"LD_PRELOAD", agent_path_}, {channel::kAddressVariable, segment_.address()}};
  }
  return {{"LD_PRELOAD", fmt::format("{}:{}", agent_path_, own)},
          {channel::kAddressVariable, segment_.address()},
          {channel::kSpareVariable, ""}};
}

std::vector<pollfd> AgentSource::wake_fds() const {
  std::vector<pollfd> watched = fallback_ ? fallback_->wake_fds() : std::vector<pollfd>{};
  watched.push_back({.fd = segment_.notice_fd(), .events = POLLIN});
  return watched;
}

bool AgentSource::note_polled(std::span<const pollfd> polled) {
  if (std::ranges::none_of(polled, &pollfd::revents)) {
    return true;
  }
  segment_.acknowledge_notices();
  for (const channel::RingView& ring : segment_.rings(Pool::kRecords)) {
    drain_ring(ring);
  }
  if (fallback_) {
    fallback_->catch_up(translated_);
  }
  return false;
}

void AgentSource::drain(const SourceVisitor& visitor) {
  const auto pass_on = [&] {
    visitor.on_records(translated_.bytes());
    translated_.clear();
  };
  for (const channel::RingView& ring : segment_.rings(Pool::kRecords)) {
    drain_ring(ring);
    pass_on();
  }
  if (fallback_) {
    fallback_->end_round(translated_);
  }
  records_.end_round(translated_);
  report_losses();
  refine_calibration();
  pass_on();
  segment_.free_abandoned_rings();
}

void AgentSource::drain_ring(const channel::RingView& ring) {
  RingReader reader(ring.control->page, ring.data);
  bool clock_read = false;
  try {
    reader.drain([&](abi::RecordView record) {
      // By now the head has been read, so every record to come was stamped earlier.
      if (!std::exchange(clock_read, true)) {
        records_.expect_times(started_at_, raw_clock_now());
      }
      records_.translate(record.bytes(), translated_);
    });
  } catch (const Error&) {
    // A program has overwritten the ring. That is no reason to give up on the others.
    records_.count_malformed();
    reader.skip_unread();
  }
}

// Often at first, since the first trials were all made within a few milliseconds.
void AgentSource::refine_calibration() {
  constexpr std::uint64_t kShortestIntervalNs = 20'000'000;
  constexpr std::uint64_t kLongestIntervalNs = 500'000'000;
  const std::uint64_t now = raw_clock_now();
  if (!calibration_ || now - refined_at_ < std::clamp((refined_at_ - started_at_) / 2,
                                                      kShortestIntervalNs, kLongestIntervalNs)) {
    return;
  }
  refined_at_ = now;
  if (refine(*calibration_)) {
    segment_.set_levels(calibration_->for_agents.levels);
    perfdata::encode_level_times(translated_, calibration_->times);
  }
}

void AgentSource::report_losses() {
  const std::uint64_t lost =
      segment_.lost(channel::Loss::kSamples) + segment_.lost(channel::Loss::kTaskRecords);
  if (probe_ && lost > lost_reported_) {
    records_.encode_lost(lost - lost_reported_, translated_);
    lost_reported_ = lost;
  }
}

void AgentSource::add_unannounced(Descendants& descendants, bool is_last_drain) {
  // A program that is spawned without the agent has no other record.
  const auto& unsampled = records_.totals().notes.unsampled;
  for (; unsampled_announced_ < unsampled.size(); ++unsampled_announced_) {
    descendants.add_process(static_cast<pid_t>(unsampled[unsampled_announced_].pid));
  }
  // With the probe, a child reports its own fork, and may not have got that far.
  if (probe_ && is_last_drain) {
    descendants.add_started_with(channel::kAddressVariable + ('=' + segment_.address()));
  }
}

void AgentSource::add_totals(RecordingTotals& totals) const {
  totals.agent_notes = records_.totals().notes;
  totals.programs_with_agent = records_.totals().programs;
  totals.losses += records_.totals().losses;
  if (probe_) {
    totals.ring_sizes = {.data = ring_bytes()};
  } else {
    totals.losses[perfdata::LossCause::kAgentNote] += segment_.lost(channel::Loss::kTaskRecords);
  }
}

}  // namespace memprof::capture
