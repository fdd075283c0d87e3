#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "input_file.h"
#include "memprof/abi/record.h"
#include "memprof/perfdata/scan.h"

namespace memprof::perfdata {

// The bytes that follow a record but are not counted in its header.
std::uint64_t payload_after(abi::RecordView record);
bool is_compressed(abi::RecordView record);
Error impossible_size(const InputFile& file, std::uint64_t offset, abi::RecordHeader header);

// Gives records one by one, for the work that comes before a scan. `data` is within the file.
class RecordReader {
 public:
  RecordReader(const InputFile& file, FileSection data);

  // Valid until the next call. Nothing at the end, or at a record that is cut. Throws Error.
  std::optional<abi::RecordView> next();

  // Of the last record given. The payload is as much of it as the data has.
  std::uint64_t offset() const { return offset_; }
  FileSection payload() const { return payload_; }

  bool at_end() const { return !payload_cut_ && payload_.offset + payload_.size == end_; }

 private:
  const InputFile& file_;
  std::uint64_t end_;
  std::uint64_t offset_ = 0;
  FileSection payload_;
  bool payload_cut_ = false;
  std::uint64_t window_offset_ = 0;
  std::vector<std::byte> window_;
};

// `data` is within the file and starts with a record.
ScanResult scan_records(const InputFile& file, FileSection data, const Scan& scan);

// Data may inflate to the larger of these. Real recordings shrink 5 to 50 times.
inline constexpr std::uint64_t kInflatedSizeAlwaysAllowed = 256 << 20;
inline constexpr std::uint64_t kHighestCompressionRatio = 1000;

// Appends the whole records of `data` to `plain`, with compressed ones inflated in their place.
// False if the last was cut; what there is of a cut trace is kept. Throws Error.
bool append_inflated(const InputFile& file, FileSection data, InputFile& plain,
                     const Progress& progress);

}  // namespace memprof::perfdata
