#pragma once

#include "memprof/capture/output_file.h"
#include "memprof/capture/record_sink.h"
#include "memprof/perfdata/writer.h"

namespace memprof::capture {

// Writes a recording as perf.data.
class FileSink final : public RecordSink {
 public:
  // `output` must outlive this object.
  FileSink(const OutputFile& output, bool compress) : output_(output), compress_(compress) {}

  void begin(std::vector<perfdata::Event> events, perfdata::Features features,
             perfdata::CaptureSettings settings) override;
  void add_records(Bytes records) override { writer_->write_records(records); }
  void add_trace(const abi::AuxtraceRecord& header, Bytes bytes) override {
    writer_->write_trace(header, bytes);
  }
  void add_notes(const RoundNotes& notes) override;
  void end_round(bool is_ordered) override;
  void finish() override { writer_->finish(); }

  std::uint64_t bytes_written() const { return writer_->bytes_written(); }

 private:
  const OutputFile& output_;
  bool compress_;
  std::optional<perfdata::Writer> writer_;
};

}  // namespace memprof::capture
