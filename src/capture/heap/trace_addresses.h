#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "memprof/abi/sample.h"
#include "memprof/abi/trace_records.h"
#include "memprof/decode/spe_decoder.h"

namespace memprof::capture {

// Decodes an SPE trace while it is recorded, as far as matching heap objects needs.
class TraceAddresses {
 public:
  // Gets a sample's pid, ip, addr and time.
  using Visit = std::function<void(const abi::Sample&)>;

  explicit TraceAddresses(const abi::TimeConversion& clock) : clock_(clock) {}

  // Learns which process runs on which CPU, from the records that come before its trace.
  void observe(abi::RecordView record, const abi::SampleId& trailer);
  void add(const abi::AuxtraceRecord& header, Bytes bytes, const Visit& visit);
  void finish(const Visit& visit);

 private:
  struct Arrival {
    std::uint64_t time;
    std::uint32_t pid;
  };
  struct Cpu {
    decode::SpeDecoder decoder{0};
    std::uint32_t pid = abi::kAbsent;
    std::deque<Arrival> arrivals;  // after the last record that was decoded
  };

  void deliver(Cpu& cpu, const Visit& visit);

  abi::TimeConversion clock_;
  std::map<std::uint32_t, Cpu> cpus_;
  ByteBuffer payload_;
  std::vector<decode::SpeRecord> records_;
};

}  // namespace memprof::capture
