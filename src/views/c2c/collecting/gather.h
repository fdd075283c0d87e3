#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "collecting/contexts.h"
#include "collecting/line_sample.h"
#include "collecting/tick_places.h"

namespace memprof::c2c {

// Judging a line takes all its samples, and the file has them spread from end to end, so they are
// held in memory until the pass is over. They are dealt into bins by a hash of their line, and one
// bin at a time is then unpacked and sorted, in a core's own cache.
//
// A bin is a list of chunks, each of which one worker wrote. A packed sample is a mask, a head of
// 12 bytes, and only those other words that differ from the sample's before it in the chunk. Most
// take 13 to 30 bytes, against 48 unpacked.
//
// A pass begins with all the bins that are still to do. Whenever the chunks exceed their room, the
// last bin is dropped, and left to a later pass.
inline constexpr std::size_t kBinCount = 256;

struct PackedChunk {
  static constexpr std::size_t kBytes = 4096;

  std::unique_ptr<std::byte[]> bytes;
  std::size_t size = 0;
};

// The bins of one pass. Workers may add to it at once, or take from different bins at once.
class SampleBins {
 public:
  SampleBins(std::size_t first_bin, std::uint64_t most_bytes)
      : first_(first_bin), most_chunks_(most_bytes / PackedChunk::kBytes) {}

  static std::size_t bin_of(LineId line) {
    const auto bits = static_cast<std::uint64_t>(line);
    return mix(bits ^ (bits >> 32)) >> 56;
  }

  std::size_t first() const { return first_; }
  std::size_t end() const { return end_.load(std::memory_order_relaxed); }
  bool holds(std::size_t bin) const { return bin - first_ < end() - first_; }

  void add(std::size_t bin, PackedChunk chunk);
  // Empties the bin into `samples`, and gives each of its lines. Their samples are not yet sorted.
  std::vector<GatheredLine> take(std::size_t bin, std::vector<LineSample>& samples);

 private:
  std::size_t first_;
  std::uint64_t most_chunks_;
  std::atomic<std::size_t> end_ = kBinCount;
  std::mutex mutex_;
  std::uint64_t chunk_count_ = 0;
  std::array<std::vector<PackedChunk>, kBinCount> bins_;
};

// A sample and its line, with the fields that change together in one word.
struct SampleWords {
  std::array<std::uint32_t, 3> head{};  // always stored
  std::uint32_t thread = 0;             // stored under bit 0 of the mask
  std::array<std::uint64_t, 5> rest{};  // under the bits after it
};

// One worker's unfinished chunks.
class SamplePacker {
 public:
  explicit SamplePacker(SampleBins& bins) : bins_(bins) {}

  void add(LineId line, const LineSample& sample);
  void finish();

 private:
  struct OpenChunk {
    PackedChunk chunk;
    SampleWords last;
  };

  SampleBins& bins_;
  std::vector<OpenChunk> open_ = std::vector<OpenChunk>(kBinCount);
};

// Where some lines are in a list, by their ids.
using LineIndex = Memo<std::size_t>;

// Which samples to gather, and what to do with them.
struct Gathering {
  std::uint32_t line_size = 0;
  std::uint64_t most_bytes = 0;
  // With these two, only those lines are wanted, and their samples get contexts and widths.
  const LineIndex* lines = nullptr;
  ContextTable* contexts = nullptr;
  const TickPlaces* ticks = nullptr;  // of the whole run, once a pass has found them
  // It may reorder the samples. It is called from every worker at once.
  std::function<void(unsigned worker, const GatheredLine& line)> on_line;
  std::function<void()> then;
};

// Gives the samples of each line that has any evidence, after the query's next pass. It adds more
// passes if they do not fit in memory.
void gather_lines(query::Query& query, Gathering gathering);

}  // namespace memprof::c2c
