#include "heap/heap_stream.h"

#include <algorithm>
#include <utility>

namespace memprof::capture {
namespace {

constexpr std::size_t kMostTicksAheadOfTrace = 1 << 20;

}  // namespace

void TraceAddresses::observe(abi::RecordView record, const abi::SampleId& trailer) {
  using abi::RecordType;
  const bool switches =
      record.type() == RecordType::kSwitch || record.type() == RecordType::kSwitchCpuWide;
  if (record.type() != RecordType::kItraceStart &&
      (!switches || (record.misc() & abi::kMiscSwitchOut) != 0)) {
    return;
  }
  std::deque<Arrival>& arrivals = cpus_[trailer.cpu].arrivals;
  if (arrivals.empty() || arrivals.back().pid != trailer.pid) {
    arrivals.push_back({trailer.time, trailer.pid});
  }
}

void TraceAddresses::add(const abi::AuxtraceRecord& header, Bytes bytes, const Visit& visit) {
  Cpu& cpu = cpus_[header.cpu];
  if (cpu.pid == abi::kAbsent) {
    cpu.pid = header.tid;  // the command itself, which ran before any switch
  }
  // As the file has it, so that a report decodes the same records.
  payload_.clear();
  payload_.append(bytes);
  payload_.append_zeros(round_up(bytes.size(), 8) - bytes.size());
  cpu.decoder.feed(header.offset, payload_.bytes(), records_);
  deliver(cpu, visit);
}

void TraceAddresses::finish(const Visit& visit) {
  for (auto& [number, cpu] : cpus_) {
    cpu.decoder.finish(records_);
    deliver(cpu, visit);
  }
}

void TraceAddresses::deliver(Cpu& cpu, const Visit& visit) {
  for (const decode::SpeRecord& record : records_) {
    if (!record.is_memory || !record.timestamp) {
      continue;
    }
    const std::uint64_t time = clock_.to_nanoseconds(*record.timestamp);
    for (; !cpu.arrivals.empty() && cpu.arrivals.front().time <= time; cpu.arrivals.pop_front()) {
      cpu.pid = cpu.arrivals.front().pid;
    }
    visit({.ip = record.pc, .pid = cpu.pid, .time = time, .addr = record.virtual_address});
  }
  records_.clear();
}

HeapStream::HeapStream(const backend::EventPlan& plan, const host::HostPaths& paths,
                       channel::SharedSegment* segment,
                       std::optional<abi::TimeConversion> trace_clock,
                       std::optional<std::uint64_t> live_span_ns)
    : kernel_reports_tasks_(!plan.agent.probe) {
  written_.why_not = plan.agent.why_no_heap;
  if (segment != nullptr && plan.agent.heap) {
    // The log is drained even if it is of no use, or the program would wait for that.
    tracker_ = std::make_unique<HeapTracker>(*segment, HeapClockReader(paths, plan, trace_clock),
                                             matcher_options(plan, live_span_ns));
    if (trace_clock) {
      trace_.emplace(*trace_clock);
    } else if (plan.traces()) {
      written_.why_not = "this kernel does not relate the trace's clock to its own";
    }
    written_.tracked = written_.why_not.empty();
    written_.matched_until = written_.tracked ? 0 : perfdata::kForever;
  }
}

void HeapStream::observe_switch(const DecodedRecord& record) {
  if (trace_) {
    trace_->observe(record.raw, record.id);
  }
}

void HeapStream::on_mapping(const abi::MmapRecord& mapping, std::uint64_t time) {
  if (mapping.executable() && perfdata::is_agent_path(mapping.path)) {
    note_agent_code(mapping.pid, {mapping.start, mapping.length, time});
  }
}

void HeapStream::note_agent_code(std::uint32_t pid, const AgentCode& code) {
  if (AgentCode& known = agent_code_[pid]; code.time >= known.time) {
    known = code;
  }
}

void HeapStream::on_new_program(std::uint32_t pid, std::optional<std::uint32_t> parent,
                                std::uint64_t time) {
  const AgentCode inherited = parent ? agent_code_[*parent] : AgentCode{};
  note_agent_code(pid, {inherited.start, inherited.length, time});
  // The log says when a program with an agent starts. The kernel also samples the others.
  if (tracker_ && kernel_reports_tasks_) {
    queries_.new_programs.emplace_back(pid, time);
  }
}

// A process's samples may come after its end, as those of a trace do by seconds.
void HeapStream::on_process_end(std::uint32_t pid, std::uint64_t time) {
  constexpr std::uint64_t kKeptAfterEndNs = 10'000'000'000;
  ended_.emplace_back(pid, time);
  for (; ended_.front().second + kKeptAfterEndNs < time; ended_.pop_front()) {
    const auto code = agent_code_.find(ended_.front().first);
    if (code != agent_code_.end() && code->second.time <= ended_.front().second) {
      agent_code_.erase(code);
    }
  }
}

bool HeapStream::is_agent_code(std::uint32_t pid, std::uint64_t ip) const {
  const auto code = agent_code_.find(pid);
  return code != agent_code_.end() && ip - code->second.start < code->second.length;
}

bool HeapStream::is_in_agent(const abi::Sample& sample) {
  const bool inside = is_agent_code(sample.pid, sample.ip);
  agent_samples_ += inside ? 1 : 0;
  return inside;
}

// A trace may be flushed long after it was written. The matcher lets go of the log by the newest
// sample that it has, so ticks must not get to it first.
void HeapStream::add_sample(const abi::Sample& sample) {
  if (!written_.tracked || sample.addr == 0) {
    return;
  }
  const heap::SampledAddress sampled{sample.pid, sample.addr, sample.time};
  if (trace_) {
    ticks_ahead_of_trace_.push_back(sampled);
  } else {
    ask(sampled);
  }
}

// The trace goes to the file as it is, so it is the report that leaves the agent's samples out.
void HeapStream::add_traced_sample(const abi::Sample& sample) {
  if (!is_in_agent(sample) && written_.tracked && sample.addr != 0) {
    ask({sample.pid, sample.addr, sample.time});
  }
}

void HeapStream::ask(const heap::SampledAddress& sample) {
  queries_.samples.push_back(sample);
  newest_sample_ = std::max(newest_sample_, sample.time);
}

void HeapStream::ask_for_ticks_until(std::uint64_t time) {
  auto& ticks = ticks_ahead_of_trace_;
  while (!ticks.empty() && (ticks.front().time <= time || ticks.size() > kMostTicksAheadOfTrace)) {
    ask(ticks.front());
    ticks.pop_front();
  }
}

void HeapStream::add_trace(const abi::AuxtraceRecord& header, Bytes bytes) {
  if (trace_) {
    trace_->add(header, bytes, [this](const abi::Sample& sample) { add_traced_sample(sample); });
  }
}

std::optional<perfdata::HeapNotes> HeapStream::end_round() {
  ask_for_ticks_until(newest_sample_);
  return news_in(tracker_ ? tracker_->exchange(std::exchange(queries_, {}))
                          : perfdata::HeapNotes{});
}

std::optional<perfdata::HeapNotes> HeapStream::finish() {
  if (trace_) {
    trace_->finish([this](const abi::Sample& sample) { add_traced_sample(sample); });
  }
  ask_for_ticks_until(perfdata::kForever);
  return news_in(tracker_ ? tracker_->finish(std::exchange(queries_, {})) : perfdata::HeapNotes{});
}

// The counts of allocations alone are no reason to write: the file grows with samples.
std::optional<perfdata::HeapNotes> HeapStream::news_in(perfdata::HeapNotes notes) {
  if (!written_.tracked) {
    notes = {.summary = written_};
  }
  perfdata::HeapSummary& summary = notes.summary;
  summary.agent_samples = agent_samples_;
  const bool matched_more =
      summary.matched_until != written_.matched_until &&
      (written_.matched_until < newest_sample_ || summary.matched_until == perfdata::kForever);
  const bool is_first = std::exchange(is_first_round_, false) && summary != perfdata::HeapSummary{};
  if (is_first || matched_more || !notes.objects.empty() || !notes.ends.empty() ||
      !notes.sizes.empty() || !notes.partial_stacks.empty() || !notes.counts.empty() ||
      summary.agent_samples != written_.agent_samples ||
      summary.dropped_records != written_.dropped_records) {
    written_ = summary;
    return notes;
  }
  return std::nullopt;
}

}  // namespace memprof::capture
