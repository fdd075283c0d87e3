#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "memprof/abi/record.h"

namespace memprof::perfdata {

// The SAMPLE records that start in one stretch of the file. Valid during the call that gets it.
struct SampleBlock {
  const std::byte* bytes = nullptr;
  std::uint64_t offset = 0;               // of `bytes` in the file
  std::span<const std::uint32_t> starts;  // of each sample, from `bytes`

  abi::RecordView record(std::uint32_t start) const {
    return abi::RecordView({bytes + start, load<abi::RecordHeader>(bytes + start).size});
  }
};

// One pass over the records. Either function may be left empty.
struct Scan {
  unsigned workers = 1;
  // Gets each record that is not a sample: in file order, and from one thread at a time.
  std::function<void(abi::RecordView record, std::uint64_t offset)> on_record;
  // Called from every worker at once, in no particular order.
  std::function<void(unsigned worker, const SampleBlock& block)> on_samples;
  // Told of the bytes read so far, in order.
  std::function<void(std::uint64_t done, std::uint64_t total)> on_progress;
  // Asked in order, with the offset reached, after each block. The scan ends if it says so.
  std::function<bool(std::uint64_t offset)> stops_at;
  // Small enough to stay in a core's cache from the read to the last use.
  std::size_t block_size = 256 << 10;
};

struct ScanResult {
  std::uint64_t sample_records = 0;
  // Where the last whole record ends. Short of the data's end only if that cuts a record.
  std::uint64_t end = 0;
  bool was_stopped = false;  // by Scan::stops_at, so `end` says nothing of the file
};

}  // namespace memprof::perfdata
