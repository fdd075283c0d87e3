#include "heap/trace_addresses.h"

namespace memprof::capture {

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

}  // namespace memprof::capture
