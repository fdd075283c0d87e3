#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "memprof/abi/trace_records.h"
#include "memprof/base/bytes.h"
#include "memprof/perfdata/features.h"
#include "memprof/perfdata/notes.h"

namespace memprof::perfdata {

class Compressor;
struct FileHeader;

struct WriterOptions {
  bool pipe = false;      // the form that needs no seeking
  bool compress = false;  // zstd
};

// Writes a perf.data file that stock perf opens. Every call may throw Error when a write fails.
// Whatever flush() has written can be read even if finish() is never reached.
class Writer {
 public:
  // `fd` is borrowed, empty and open for writing; `name` is for messages. Several events must
  // all sample IDENTIFIER and agree on sample_id_all. Writes the header before it returns.
  Writer(int fd, std::string name, WriterOptions options, std::vector<Event> events,
         Features features, CaptureSettings settings);
  ~Writer();

  // Whole records, in any order. They are buffered.
  void write_records(Bytes records);
  // Trace bytes from an AUX buffer, in up to two pieces. Sets header.size itself.
  void write_trace(abi::AuxtraceRecord header, Bytes first, Bytes second = {});
  void write_counts(const CaptureCounts& counts);
  void write_pages(std::span<const PageFacts> pages);
  void write_thread_areas(std::span<const ThreadArea> areas);
  // Adds to what earlier calls wrote, and replaces their summary.
  void write_heap(const HeapNotes& heap);
  void flush();
  // Flushes, and promises that nothing after the next call is older than the newest record so far.
  void end_round();
  void finish();

  std::uint64_t bytes_written() const { return position_; }

 private:
  void write_file_prologue();
  void write_pipe_prologue();
  void write_feature_sections();
  void emit(Bytes bytes);

  int fd_;
  std::string name_;
  WriterOptions options_;
  std::vector<Event> events_;
  Features features_;
  CaptureSettings settings_;
  std::unique_ptr<Compressor> compressor_;
  ByteBuffer pending_;
  std::uint64_t position_ = 0;
  std::uint64_t round_start_ = 0;
  std::unique_ptr<FileHeader> header_;
  std::vector<std::uint64_t> trace_offsets_;
};

}  // namespace memprof::perfdata
