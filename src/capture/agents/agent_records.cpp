#include "agents/agent_records.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "agents/timer_fallback.h"
#include "memprof/abi/task_records.h"
#include "memprof/abi/user_registers.h"
#include "memprof/channel/names.h"
#include "memprof/channel/records.h"
#include "memprof/perfdata/line_notes.h"
#include "memprof/perfdata/stall_notes.h"
#include "memprof/perfdata/thread_area.h"
#include "memprof/unwind/sampled_stack.h"

namespace memprof::capture {
namespace {

using perfdata::LossCause;

constexpr std::size_t kLongestAgentText = channel::encoding::kMaxTextBytes;
constexpr std::size_t kLongestAgentChainBytes = (channel::kMaxCallers + 2) * sizeof(std::uint64_t);

abi::SampleLayout layout_as_sent(std::uint64_t fields) {
  return abi::SampleLayout(
      {.sample_type = fields, .sample_id_all = true, .sample_regs_user = abi::kUserRegistersX86});
}

// An agent sends a marker, the sampled address and a list of callers, or nothing if it has none.
// Where a file has call chains, perf shows a sample's place only from its chain. So one with no
// callers still has its own frame, as the kernel's do.
Bytes chain_in_file(const abi::Sample& sample, ByteBuffer& storage) {
  std::array<std::uint64_t, channel::kMaxCallers> callers{unwind::kCut};
  ByteCursor sent(sample.callchain);
  sent.take(2, sizeof(std::uint64_t));
  const std::size_t count = sent.rest().size() / sizeof(std::uint64_t);
  std::generate_n(callers.begin(), count, [&] { return sent.read<std::uint64_t>(); });
  storage.clear();
  unwind::put_user_chain(storage, sample.ip,
                         std::span(callers).first(std::max<std::size_t>(count, 1)));
  return storage.bytes();
}

bool note_stack(ByteCursor body, const abi::SampleId& id, ByteBuffer& out) {
  const perfdata::ThreadArea stack{.pid = id.pid,
                                   .tid = id.tid,
                                   .time = id.time,
                                   .start = body.read<std::uint64_t>(),
                                   .size = body.read<std::uint64_t>()};
  if (body.ok()) {
    perfdata::encode_thread_area_notes(out, {&stack, 1});
  }
  return body.ok();
}

bool note_stalls(ByteCursor body, const abi::SampleId& id, abi::AccessTypes types,
                 ByteBuffer& out) {
  using perfdata::StallEvidence;
  std::vector<StallEvidence> evidence;
  while (body.ok() && !body.rest().empty()) {
    const auto stall = body.read<channel::StallRecord>();
    if (abi::selects(types, stall.data_src)) {
      evidence.push_back({.pid = id.pid,
                          .tid = id.tid,
                          .time = id.time,
                          .ip = stall.ip,
                          .address = stall.address,
                          .data_src = stall.data_src,
                          .waiting_ip = stall.waiting_ip,
                          .landings = stall.landings,
                          .line_cycles = stall.line_cycles,
                          .walk_cycles = stall.walk_cycles,
                          .executions = stall.executions,
                          .stride = stall.stride,
                          .interval = stall.interval,
                          .flags = static_cast<std::uint16_t>(
                              (stall.is_dependent != 0 ? StallEvidence::kDependent : 0) |
                              (stall.is_restarted != 0 ? StallEvidence::kRestarted : 0)),
                          .scan = stall.scan});
    }
  }
  if (body.ok()) {
    perfdata::encode_stall_notes(out, evidence);
  }
  return body.ok();
}

bool note_lines(ByteCursor body, const abi::SampleId& id, ByteBuffer& out) {
  perfdata::BurstLines burst{id.pid, id.tid, id.time};
  while (body.ok() && !body.rest().empty()) {
    burst.lines.push_back(body.read<abi::LineUse>());
  }
  const bool is_sound = body.ok() && burst.lines.size() <= runahead::kMaxLineUses;
  if (is_sound) {
    perfdata::encode_line_note(out, burst);
  }
  return is_sound;
}

}  // namespace

AgentRecords::AgentRecords(const backend::EventPlan& plan)
    : probe_(plan.agent.probe),
      types_(plan.types),
      ldlat_cycles_(plan.ldlat_cycles.value_or(0)),
      sent_access_(layout_as_sent(channel::kAccessSampleFields)),
      sent_tick_(layout_as_sent(channel::kTickSampleFields)),
      planned_access_(plan.events.front().attr),
      planned_tick_(plan.events.back().attr) {}

void AgentRecords::expect_times(std::uint64_t earliest, std::uint64_t latest) {
  earliest_ = earliest;
  latest_ = latest;
}

bool AgentRecords::is_believable(std::uint32_t pid, std::uint64_t time) const {
  return static_cast<std::int32_t>(pid) > 0 && time >= earliest_ && time <= latest_;
}

void AgentRecords::translate(Bytes shared, ByteBuffer& out) {
  copy_.clear();
  copy_.append(shared);
  const abi::RecordView record(copy_.bytes());
  const auto type = static_cast<channel::RecordKind>(record.type());
  auto id = sent_access_.decode_trailer(record);
  if (id && type == channel::RecordKind::kUnsampled) {
    // Its reason may be that the process has another clock.
    id->time = std::min(std::max(id->time, earliest_), latest_);
  }
  bool sound = false;
  if (type == channel::RecordKind::kSample) {
    sound = probe_ && translate_sample(record, out);
  } else if (id && is_believable(id->pid, id->time)) {
    const ByteCursor body(record.body().first(record.body().size() - sent_access_.trailer_size()));
    if (type == channel::RecordKind::kUnsampled) {
      sound =
          note_unsampled(body, id->time, static_cast<channel::UnsampledPart>(record.misc()), out);
    } else if (type == channel::RecordKind::kStack) {
      sound = note_stack(body, *id, out);
    } else if (type == channel::RecordKind::kStalls) {
      sound = probe_ && note_stalls(body, *id, types_, out);
    } else if (type == channel::RecordKind::kLines) {
      sound = probe_ && note_lines(body, *id, out);
    } else if (type == channel::RecordKind::kBurstEnd) {
      sound = probe_ && count_burst(body);
    } else {
      // Under another backend the kernel tells of tasks and mappings.
      sound = !probe_ || translate_task_record(record, *id, out);
    }
  }
  totals_.losses[LossCause::kMalformed] += sound ? 0 : 1;
}

bool AgentRecords::translate_sample(abi::RecordView record, ByteBuffer& out) {
  const auto event = ByteCursor(record.body()).read<std::uint64_t>();
  const bool is_tick = event == channel::kTickEventId;
  abi::Sample sample;
  if ((!is_tick && event != channel::kAccessEventId) ||
      !(is_tick ? sent_tick_ : sent_access_).decode(record, sample) ||
      !is_believable(sample.pid, sample.time) ||
      sample.callchain.size() > kLongestAgentChainBytes) {
    return false;
  }
  sample.callchain = chain_in_file(sample, chain_);
  constexpr auto kUser = static_cast<std::uint16_t>(abi::CpuMode::kUser);
  if (is_tick) {
    if (sample.regs_abi != abi::kRegsAbi64) {
      return false;
    }
    if (sample.ip == channel::kUnnamedIp) {
      ++totals_.notes.bursts.unnamed_ticks;
      bursts_changed_ = true;
    }
    planned_tick_.encode(out, sample, kUser);
  } else if ((sample.data_src & abi::kOpStore) == 0 && sample.weight < ldlat_cycles_) {
    ++totals_.losses[LossCause::kBelowLdlat];
  } else if (abi::selects(types_, sample.data_src)) {
    planned_access_.encode(out, sample, kUser | abi::kMiscExactIp);
  } else {
    ++totals_.losses[LossCause::kOtherType];
  }
  return true;
}

bool AgentRecords::translate_task_record(abi::RecordView record, const abi::SampleId& id,
                                         ByteBuffer& out) {
  using enum abi::RecordType;
  abi::SampleId trailer = id;
  trailer.id = channel::kAccessEventId;
  if (record.type() == kMmap2) {
    auto mapping = abi::decode_mmap(record);
    if (!mapping || mapping->pid != id.pid || mapping->path.size() > kLongestAgentText) {
      return false;
    }
    mapping->mode = abi::CpuMode::kUser;
    abi::encode_mmap2(out, *mapping, planned_access_, trailer);
    return true;
  }
  if (record.type() == kComm) {
    auto comm = abi::decode_comm(record);
    if (!comm || comm->pid != id.pid) {
      return false;
    }
    // perf reads a name into a field of the kernel's size.
    constexpr std::size_t kLongestThreadName = 15;
    comm->name.resize(std::min(comm->name.size(), kLongestThreadName));
    totals_.programs += comm->exec ? 1U : 0U;
    if (fallback_ != nullptr && comm->exec) {
      fallback_->note_agent(id.pid, id.time);
    }
    abi::encode_comm(out, *comm, planned_access_, trailer);
    return true;
  }
  auto task =
      record.type() == kFork || record.type() == kExit ? abi::decode_task(record) : std::nullopt;
  if (!task || task->pid != id.pid) {
    return false;
  }
  task->time = id.time;
  if (fallback_ != nullptr && task->pid == task->tid) {
    if (record.type() == kFork) {
      fallback_->note_agent(id.pid, id.time);
    } else {
      fallback_->note_exit(id.pid);
    }
  }
  abi::encode_task(out, record.type(), *task, planned_access_, trailer);
  return true;
}

bool AgentRecords::count_burst(ByteCursor body) {
  const auto* ending = find_name(channel::kBurstEndingNames, body.read<channel::BurstEnding>());
  const auto flags = body.read<std::uint16_t>();
  const auto unnamed_accesses = body.read<std::uint16_t>();
  if (!body.ok() || ending == nullptr) {
    return false;
  }
  ++totals_.notes.bursts.by_ending[std::string(ending->key)];
  totals_.notes.bursts.untimed += (flags & channel::kBurstTimed) == 0 ? 1U : 0U;
  totals_.notes.bursts.cold += (flags & channel::kBurstCold) != 0 ? 1U : 0U;
  totals_.notes.bursts.without_decoder += (flags & channel::kBurstLackedDecoder) != 0 ? 1U : 0U;
  totals_.notes.bursts.unnamed_accesses += unnamed_accesses;
  bursts_changed_ = true;
  return true;
}

bool AgentRecords::note_unsampled(ByteCursor body, std::uint64_t time, channel::UnsampledPart part,
                                  ByteBuffer& out) {
  const auto pid = body.read<std::uint32_t>();
  const auto* reason =
      find_name(channel::kUnsampledReasonNames, body.read<channel::UnsampledReason>());
  const Bytes text = body.rest();
  const auto length =
      static_cast<std::size_t>(std::ranges::find(text, std::byte{0}) - text.begin());
  if (!body.ok() || reason == nullptr || length > kLongestAgentText) {
    return false;
  }
  if (fallback_ != nullptr && length == 0) {
    fallback_->note_agent(pid, time);
  }
  const bool has_timer =
      fallback_ != nullptr && length != 0 && fallback_->take_over(pid, time, part);
  if (totals_.notes.unsampled.size() >= kMaxUnsampledEntries) {
    totals_.losses[LossCause::kUnnamedProgram] += length > 0 ? 1 : 0;
    return true;
  }
  totals_.notes.unsampled.push_back(
      {.pid = pid,
       .time = time,
       .reason = std::string(reason->key),
       .program = std::string(reinterpret_cast<const char*>(text.data()), length),
       .has_timer = has_timer});
  perfdata::encode_unsampled_process(out, totals_.notes.unsampled.back());
  return true;
}

void AgentRecords::end_round(ByteBuffer& out) {
  if (std::exchange(bursts_changed_, false)) {
    perfdata::encode_burst_counts(out, totals_.notes.bursts);
  }
}

void AgentRecords::encode_lost(std::uint64_t count, ByteBuffer& out) const {
  abi::encode_lost(out, {.id = channel::kAccessEventId, .count = count}, planned_access_,
                   {.time = latest_, .id = channel::kAccessEventId, .cpu = 0});
}

}  // namespace memprof::capture
