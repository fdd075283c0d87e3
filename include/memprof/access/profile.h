#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/access/event_traits.h"
#include "memprof/access/history.h"
#include "memprof/access/patterns.h"
#include "memprof/access/wait.h"
#include "memprof/base/parallel.h"
#include "memprof/perfdata/recording.h"
#include "memprof/timeline/timeline.h"

namespace memprof::access {

class EvidenceSet;
class WaitModel;

// What became of a recording's samples: the records of both kinds, less those left out here, are
// what a pass gives.
struct SampleCounts {
  std::uint64_t sample_records = 0;
  std::uint64_t spe_records = 0;
  std::uint64_t clock_samples = 0;  // among sample_records
  std::uint64_t not_memory = 0;
  std::uint64_t unknown_event = 0;
  std::uint64_t broken_spe_records = 0;  // not among spe_records
  std::uint64_t invalid_spe_bytes = 0;
  std::uint64_t unknown_sources = 0;  // SPE loads whose level is only a raw code
};

// The accesses of a recording, whichever backend or recorder made it. Every pass reads the file
// again. The first also gathers the history, and where there are ticks, one or two more before it
// gather what explains them. Passes throw Error.
class Profile {
 public:
  // It may reorder or overwrite the batch.
  using OnBatch = std::function<void(unsigned worker, std::span<Access> batch)>;
  using IsDone = std::function<bool()>;

  explicit Profile(const std::string& path, Progress progress = {},
                   std::size_t block_size = perfdata::Scan().block_size);
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  const perfdata::Recording& recording() const { return recording_; }
  std::span<const EventTraits> events() const { return events_; }
  void forget_arguments() { recording_.forget_arguments(); }

  bool has_bursts() const { return std::ranges::any_of(events_, &EventTraits::in_bursts); }
  // If so it has a wait, in nanoseconds.
  bool has_ticks() const { return std::ranges::any_of(events_, &EventTraits::is_tick); }
  bool skips_kernel_time() const {
    return std::ranges::any_of(events_, &EventTraits::skips_kernel_time);
  }
  bool has_levels() const {
    return std::ranges::any_of(
        events_, [](const EventTraits& event) { return event.levels != LevelSource::kNone; });
  }
  SourceDialect dialect() const {
    const auto found = std::ranges::find_if(
        events_, [](const EventTraits& event) { return event.levels != LevelSource::kNone; });
    return found != events_.end() ? found->dialect : SourceDialect::kUsual;
  }
  bool period_may_vary() const {
    return std::ranges::any_of(events_, &EventTraits::period_may_vary);
  }
  bool has_call_chains() const {
    return std::ranges::any_of(recording_.events(), [](const perfdata::Event& event) {
      return event.attr.samples(abi::kSampleCallchain | abi::kSampleStackUser);
    });
  }
  // The timer's recordings. Their ticks also stand for accesses, if they are on one.
  bool has_only_ticks() const { return has_ticks() && !has_levels(); }

  // Makes a pass without decoding samples, unless there has been one.
  void gather_history(unsigned workers);
  // With one worker, every pass gives the same batches in the same order. The pass may end soon
  // after `is_done` has become true.
  SampleCounts for_each_batch(unsigned workers, const OnBatch& on_batch,
                              const IsDone& is_done = {});
  // Says, from a pass with one worker, that nothing later in time than its samples so far is
  // wanted. If it is the first pass, and the rest of the file cannot change their order or their
  // names, it ends a few rounds on, and so do all later passes.
  void skip_later_rounds();

  // These need a pass to have finished.
  Measure measure() const;
  // The same for some of its ticks, which may all be from processes that kept the probe.
  Measure measure(const WaitSum& ticks) const;
  // So much was sampled by the timer in place of the probe that the wait is only a bound.
  bool has_much_from_timer() const;
  // The command's time in the kernel that a timer left out. Zero if it is not known.
  std::uint64_t unsampled_kernel_ns() const;
  // What timed loads were held to at the end of the recording.
  std::optional<perfdata::LevelTimes> level_times() const;
  const History& history() const { return history_; }
  const AccessPatterns& patterns() const { return patterns_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  bool lacks_its_end() const { return lacks_its_end_; }
  // Built on the first call, which must not be made from a worker.
  const timeline::Timeline& timeline();

 private:
  perfdata::ScanResult scan(perfdata::Scan scan, const IsDone& is_done = {});
  bool may_end_early() const;
  SampleCounts decode_all(unsigned workers, const OnBatch& on_batch, const IsDone& is_done = {});
  void build_wait_model(unsigned workers);
  void gather_evidence(unsigned workers);
  void report_unread(const SampleCounts& counts);

  Progress progress_;
  std::size_t block_size_;
  perfdata::Recording recording_;
  std::vector<EventTraits> events_;
  bool timed_;
  bool has_history_ = false;
  bool lacks_its_end_ = false;
  std::optional<std::uint64_t> last_round_;  // that is wanted
  std::optional<std::uint64_t> end_offset_;  // of every pass
  History history_;
  AccessPatterns patterns_;
  std::vector<std::string> warnings_;
  std::unique_ptr<EvidenceSet> noted_evidence_;
  std::unique_ptr<WaitModel> wait_model_;
  std::optional<timeline::Timeline> timeline_;
};

}  // namespace memprof::access
