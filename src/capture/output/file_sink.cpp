#include "memprof/capture/file_sink.h"

#include <utility>

namespace memprof::capture {

void FileSink::begin(std::vector<perfdata::Event> events, perfdata::Features features,
                     perfdata::CaptureSettings settings) {
  writer_.emplace(output_.fd(), output_.name(),
                  perfdata::WriterOptions{.pipe = output_.is_stream(), .compress = compress_},
                  std::move(events), std::move(features), std::move(settings));
}

void FileSink::add_notes(const RoundNotes& notes) {
  writer_->write_thread_areas(notes.thread_areas);
  ByteBuffer stalls;
  perfdata::encode_stall_notes(stalls, notes.stalls);
  writer_->write_records(stalls.bytes());
  if (!notes.pages.empty()) {
    writer_->write_pages(notes.pages);
  }
  if (notes.counts) {
    writer_->write_counts(*notes.counts);
  }
  if (notes.heap) {
    writer_->write_heap(*notes.heap);
  }
}

void FileSink::end_round(bool is_ordered) {
  if (is_ordered) {
    writer_->end_round();
  } else {
    writer_->flush();
  }
}

}  // namespace memprof::capture
