#include "memprof/perfdata/losses.h"

#include <functional>

#include "memprof/abi/task_records.h"
#include "memprof/abi/trace_records.h"

namespace memprof::perfdata {

Losses& Losses::operator+=(const Losses& other) {
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus());
  totalled_by_perf_ += other.totalled_by_perf_;
  return *this;
}

bool Losses::add_record(abi::RecordView record, bool is_perf_total) {
  using enum LossCause;
  const abi::RecordType type = record.type();
  if (type == abi::RecordType::kLost || type == abi::RecordType::kLostSamples) {
    const auto lost = abi::decode_lost(record);
    std::uint64_t& without_buffer = is_perf_total ? totalled_by_perf_ : (*this)[kDropped];
    std::uint64_t& total = type == abi::RecordType::kLost ? (*this)[kFullBuffer] : without_buffer;
    total += lost ? lost->count : 0;
    return lost.has_value();
  }
  if (type == abi::RecordType::kAux) {
    const auto aux = abi::decode_body<abi::AuxRecord>(record);
    (*this)[kTraceTruncated] += aux && (aux->flags & abi::kAuxTruncated) != 0 ? 1U : 0U;
    (*this)[kTraceCollision] += aux && (aux->flags & abi::kAuxCollision) != 0 ? 1U : 0U;
    return aux.has_value();
  }
  (*this)[kThrottled] += type == abi::RecordType::kThrottle ? 1U : 0U;
  return true;
}

}  // namespace memprof::perfdata
