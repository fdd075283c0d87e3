// Records have different sizes, so only a walk from the first can say where the others start. That
// walk is a small part of the work, and it alone is done in order. The data is cut into blocks, and
// a worker that takes one goes through three steps:
//
//   worker 0:  read 0 | walk 0 | samples of 0 ......| read 2 | walk 2 | samples of 2
//   worker 1:  read 1 | (wait) | walk 1 | samples of 1 ......| read 3 | walk 3 ...
//
// It reads the block. It waits for its turn, walks the headers from where the last block's walk
// ended, and passes the turn on. Then it works on the samples that it found, while others go on.
// Records other than samples are handled in the walk, and so one at a time and in the file's order.
// A worker that fails still waits for its turn and passes it on, or the others would wait for ever.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include <fmt/format.h>

#include "record_reader.h"

namespace memprof::perfdata {
namespace {

using abi::RecordHeader;
using abi::RecordType;

// Read beyond each block, so that the record which crosses its end seldom needs a second read.
constexpr std::size_t kReadAhead = 1024;

class ParallelScan {
 public:
  ParallelScan(const InputFile& file, FileSection data, const Scan& scan)
      : file_(file),
        scan_(scan),
        begin_(data.offset),
        end_(data.offset + data.size),
        buffers_(scan.workers),
        result_{.end = data.offset} {}

  ScanResult run() {
    parallel_for(round_up(end_ - begin_, scan_.block_size) / scan_.block_size, scan_.workers,
                 [this](unsigned worker, std::size_t block) { run_block(worker, block); });
    return result_;
  }

 private:
  struct Buffer {
    std::vector<std::byte> bytes;
    std::vector<std::uint32_t> starts;
    std::uint64_t offset = 0;
    std::size_t filled = 0;
  };

  void run_block(unsigned worker, std::size_t block) {
    Buffer& buffer = buffers_[worker];
    std::size_t samples = 0;
    try {
      buffer.bytes.resize(scan_.block_size + std::max(kReadAhead, abi::kMaxRecordSize));
      buffer.starts.resize(scan_.block_size / sizeof(RecordHeader) + 1);
      buffer.offset = begin_ + block * scan_.block_size;
      buffer.filled = 0;
      fill(buffer, stopped_ ? 0 : scan_.block_size + kReadAhead);
      await_turn(block);
      samples = stopped_ ? 0 : walk(buffer);
    } catch (...) {
      await_turn(block);
      stopped_ = true;
      pass_turn();
      throw;
    }
    pass_turn();
    if (samples != 0 && scan_.on_samples) {
      scan_.on_samples(
          worker, {buffer.bytes.data(), buffer.offset, std::span(buffer.starts).first(samples)});
    }
  }

  // A walk is short, and in a virtual machine being woken takes longer. So it sleeps only if the
  // turn is slow to come.
  void await_turn(std::size_t block) const {
    using Clock = std::chrono::steady_clock;
    const auto patience_ends = Clock::now() + std::chrono::milliseconds(1);
    for (auto turn = turn_.load(); turn != static_cast<std::uint32_t>(block); turn = turn_.load()) {
      if (Clock::now() < patience_ends) {
        std::this_thread::yield();
      } else {
        turn_.wait(turn);
      }
    }
  }

  void pass_turn() {
    ++turn_;
    turn_.notify_all();
  }

  // Reads on until the buffer has `size` bytes. False if the data ends before that.
  bool fill(Buffer& buffer, std::size_t size) const {
    const std::size_t possible = std::min(size, end_ - buffer.offset);
    const auto missing = std::span(buffer.bytes).first(possible).subspan(buffer.filled);
    if (file_.read(buffer.offset + buffer.filled, missing) != missing.size()) {
      throw Error(fmt::format("{} shrank while it was being read", file_.name()), "try again");
    }
    buffer.filled = possible;
    return possible == size;
  }

  // Walks the records that start in the block, and gives the number of samples.
  std::size_t walk(Buffer& buffer) {
    const std::size_t limit = std::min(scan_.block_size, buffer.filled);
    const std::byte* const bytes = buffer.bytes.data();
    std::uint32_t* const starts = buffer.starts.data();
    std::size_t samples = 0;
    std::uint64_t at = result_.end - buffer.offset;
    while (at < limit) {
      // Past `filled` these bytes are stale, and then no size passes the checks below.
      const auto header = load<RecordHeader>(bytes + at);
      const bool whole = header.size >= sizeof header && at + header.size <= buffer.filled;
      if (!whole && !complete_record(buffer, at, header)) {
        stopped_ = true;
        break;
      }
      if (header.type == RecordType::kSample) {
        // Most samples are like the last. Guessing so spares each the wait for that one's size.
        const auto same = load<std::uint64_t>(bytes + at);
        const std::size_t end = std::min(limit, buffer.filled - header.size + 1);
        do {
          starts[samples++] = static_cast<std::uint32_t>(at);
          at += header.size;
        } while (at < end && load<std::uint64_t>(bytes + at) == same);
      } else {
        at += visit(abi::RecordView({bytes + at, header.size}), buffer.offset + at);
        if (stopped_) {
          break;
        }
      }
    }
    result_.end = buffer.offset + at;
    result_.sample_records += samples;
    if (!stopped_ && result_.end < end_ && scan_.stops_at && scan_.stops_at(result_.end)) {
      result_.was_stopped = true;
      stopped_ = true;
    }
    if (scan_.on_progress) {
      scan_.on_progress(result_.end - begin_, end_ - begin_);
    }
    return samples;
  }

  bool complete_record(Buffer& buffer, std::size_t at, RecordHeader header) const {
    if (at + sizeof header > buffer.filled) {
      return false;
    }
    if (header.size < sizeof header) {
      throw impossible_size(file_, buffer.offset + at, header);
    }
    return fill(buffer, at + header.size);
  }

  // Gives the distance to the next record, or zero if the record's payload is cut.
  std::uint64_t visit(abi::RecordView record, std::uint64_t offset) {
    if (is_compressed(record)) {
      throw file_.damage(offset, "a compressed record stands among plain ones");
    }
    if (scan_.on_record) {
      scan_.on_record(record, offset);
    }
    const std::uint64_t payload = payload_after(record);
    stopped_ = payload > end_ - offset - record.bytes().size();
    return stopped_ ? 0 : record.bytes().size() + payload;
  }

  const InputFile& file_;
  const Scan& scan_;
  const std::uint64_t begin_;
  const std::uint64_t end_;
  std::vector<Buffer> buffers_;
  std::atomic<std::uint32_t> turn_ = 0;  // the block whose turn it is
  // These are written by whoever has the turn.
  ScanResult result_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

ScanResult scan_records(const InputFile& file, FileSection data, const Scan& scan) {
  return ParallelScan(file, data, scan).run();
}

}  // namespace memprof::perfdata
