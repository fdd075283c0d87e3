#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/access/event_kinds.h"
#include "memprof/access/history.h"
#include "memprof/base/parallel.h"
#include "memprof/perfdata/recording.h"
#include "memprof/timeline/timeline.h"

namespace memprof::access {

// What became of a recording's samples: the records of both kinds, less those left out here, are
// what a pass gives.
struct SampleCounts {
  std::uint64_t sample_records = 0;
  std::uint64_t spe_records = 0;
  std::uint64_t not_memory = 0;
  std::uint64_t unknown_event = 0;
  std::uint64_t broken_spe_records = 0;  // not among spe_records
};

// The accesses of a recording, whichever backend or recorder made it. Every pass reads the file
// again; the first also gathers the history. Passes throw Error.
class Profile {
 public:
  // It may reorder or overwrite the batch.
  using OnBatch = std::function<void(unsigned worker, std::span<Access> batch)>;

  explicit Profile(const std::string& path, Progress progress = {},
                   std::size_t block_size = perfdata::Scan().block_size);

  const perfdata::Recording& recording() const { return recording_; }
  std::span<const EventKind> events() const { return events_; }

  // Whether the probe backend recorded it.
  bool has_bursts() const { return !events_.empty() && events_.front().in_bursts; }

  // Makes later passes give all of a timer's samples, not only those on a memory access.
  void keep_every_tick();
  // Makes a pass without decoding samples, unless there has been one.
  void gather_history(unsigned workers);
  // With one worker, every pass gives the same batches in the same order.
  SampleCounts for_each_batch(unsigned workers, const OnBatch& on_batch);

  // These need a pass to have finished.
  const History& history() const { return history_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  bool lacks_its_end() const { return lacks_its_end_; }
  // Built on the first call, which must not be made from a worker.
  const timeline::Timeline& timeline();

 private:
  perfdata::ScanResult scan(perfdata::Scan scan);

  Progress progress_;
  std::size_t block_size_;
  perfdata::Recording recording_;
  std::vector<EventKind> events_;
  bool timed_;
  bool has_history_ = false;
  bool lacks_its_end_ = false;
  History history_;
  std::vector<std::string> warnings_;
  std::optional<timeline::Timeline> timeline_;
};

}  // namespace memprof::access
