#include "memprof/capture/recording_totals.h"

#include "memprof/abi/task_records.h"
#include "memprof/abi/trace_records.h"

namespace memprof::capture {

void RecordingTotals::count_losses(abi::RecordView record) {
  switch (record.type()) {
    case abi::RecordType::kLost:
      lost += abi::decode_lost(record).value_or(abi::LostRecord{}).count;
      break;
    case abi::RecordType::kLostSamples:
      dropped += abi::decode_lost(record).value_or(abi::LostRecord{}).count;
      break;
    case abi::RecordType::kThrottle:
      ++throttles;
      break;
    case abi::RecordType::kAux:
      if (const auto aux = abi::decode_body<abi::AuxRecord>(record)) {
        trace_truncations += (aux->flags & abi::kAuxTruncated) != 0 ? 1U : 0U;
        trace_collisions += (aux->flags & abi::kAuxCollision) != 0 ? 1U : 0U;
      }
      break;
    default:
      break;
  }
}

}  // namespace memprof::capture
