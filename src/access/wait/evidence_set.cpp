#include "wait/evidence_set.h"

#include <algorithm>
#include <functional>

#include "memprof/abi/data_source.h"
#include "memprof/base/memo.h"

namespace memprof::access {
namespace {

constexpr std::size_t kMostLandings = 8;

void keep_lowest(std::vector<Execution>& executions, std::size_t most) {
  if (executions.size() > most) {
    std::ranges::nth_element(executions, executions.begin() + static_cast<std::ptrdiff_t>(most), {},
                             &Execution::rank);
    executions.resize(most);
  }
}

void keep(std::vector<Execution>& executions, const Execution& execution, std::size_t most) {
  executions.push_back(execution);
  if (executions.size() >= 2 * most) {
    keep_lowest(executions, most);
  }
}

}  // namespace

std::size_t CodeKeyHash::operator()(const CodeKey& key) const {
  return mix(key.ip + (std::uint64_t{key.pid} << 44)) >> 16;
}

void EvidenceSet::add(const perfdata::StallEvidence& evidence,
                      const perfdata::LevelTimes& machine) {
  most_executions_ = kMostNoted;
  const bool queued = is_queued(evidence);
  InstructionEvidence& instruction =
      instructions_[{evidence.pid, queued ? evidence.waiting_ip : evidence.ip}];
  const Execution execution = execution_of(evidence, machine);
  keep(queued ? instruction.queued_behind : instruction.own, execution, most_executions_);
  std::vector<NotedBurst>& bursts = bursts_[evidence.pid];
  if (bursts.empty() || bursts.back().clock != evidence.time) {
    bursts.push_back({evidence.time});
  }
  if (UnseenAccesses::is_like_others(execution.cause)) {
    bursts.back().wait_cycles += execution.wait_cycles();
  }
  for (const std::uint64_t landing : evidence.landings) {
    if (landing != 0 && instruction.landings.size() < kMostLandings &&
        std::ranges::count(instruction.landings, landing) == 0) {
      instruction.landings.push_back(landing);
      has_landings_ = true;
    }
  }
  has_levels_ |= abi::DataSource::unpack(evidence.data_src).says_where();
}

void EvidenceSet::add_sample(const Access& sample, const EventTraits& event) {
  keep(instructions_[{sample.pid, sample.ip}].own, execution_of(sample, event), most_executions_);
  has_levels_ |= abi::DataSource::unpack(sample.data_src).says_where();
}

void EvidenceSet::add_tick(const Access& tick, bool is_probed) {
  if (is_probed) {
    running_.add_tick(tick.clock, tick.tid);
  }
  ticked_ns_ += tick.cpu_ns;
  from_timer_ns_ += tick.is_from_timer ? tick.cpu_ns : 0;
  if (tick.addr != 0 && (abi::DataSource::unpack(tick.data_src).dtlb & abi::kTlbFault) == 0) {
    std::vector<std::uint32_t>& counts = instructions_[{tick.pid, tick.ip}].ticks_by_offset;
    counts.resize(kLineOffsets);
    ++counts[tick.addr % kLineOffsets];
  }
}

void EvidenceSet::merge(EvidenceSet other) {
  for (auto& [key, from] : other.instructions_) {
    InstructionEvidence& into = instructions_[key];
    for (const Execution& execution : from.own) {
      keep(into.own, execution, most_executions_);
    }
    if (!from.ticks_by_offset.empty()) {
      into.ticks_by_offset.resize(kLineOffsets);
      std::ranges::transform(into.ticks_by_offset, from.ticks_by_offset,
                             into.ticks_by_offset.begin(), std::plus());
    }
  }
  running_.merge(other.running_);
  has_levels_ |= other.has_levels_;
  ticked_ns_ += other.ticked_ns_;
  from_timer_ns_ += other.from_timer_ns_;
}

bool EvidenceSet::has_much_from_timer() const {
  constexpr std::uint64_t kNotableOneIn = 20;
  return from_timer_ns_ > ticked_ns_ / kNotableOneIn;
}

EvidenceSet::Instructions EvidenceSet::take() {
  for (auto& [key, instruction] : instructions_) {
    keep_lowest(instruction.own, most_executions_);
    keep_lowest(instruction.queued_behind, most_executions_);
  }
  return std::move(instructions_);
}

}  // namespace memprof::access
