#include "memprof/access/profile.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "spe_reader.h"
#include "unread.h"
#include "wait/wait_model.h"

namespace memprof::access {
namespace {

// One worker's decoding of SAMPLE records.
class alignas(128) BatchDecoder {
 public:
  // Without a model, ticks are given as they were recorded.
  BatchDecoder(const Profile& profile, bool timed, const WaitModel* model)
      : recording_(profile.recording()),
        timed_(timed),
        has_ticks_(profile.has_ticks()),
        model_(model) {
    for (const EventTraits& kind : profile.events()) {
      const abi::SampleLayout& layout =
          recording_.event_set().layout(static_cast<std::uint32_t>(rules_.size()));
      const abi::EventAttr& attr = layout.attr();
      rules_.push_back(
          {.layout = &layout,
           .kept_bits = kind.direction ? ~abi::kOpBits : ~std::uint64_t{0},
           .added_bits = kind.direction ? static_cast<std::uint64_t>(*kind.direction) : 0,
           .fixed_period = attr.samples(abi::kSamplePeriod) ? 0 : fixed_period(attr),
           .most_occurrences = kind.counts_events() ? UINT64_MAX : 1,
           .reported = kind.reported,
           .any_instruction = kind.samples_any_instruction,
           .is_clock = kind.is_clock,
           .is_tick = kind.is_tick,
           .timer_id = kind.timer_id});
    }
  }

  template <typename OnBatch>
  void decode(const perfdata::SampleBlock& block, OnBatch on_batch) {
    for (auto starts = block.starts; !starts.empty();) {
      const auto some = starts.first(std::min(starts.size(), kBatchSize));
      starts = starts.subspan(some.size());
      if (const std::size_t size = decode_batch({block.bytes, block.offset, some}); size != 0) {
        on_batch(std::span(batch_).first(size));
      }
    }
  }

  const SampleCounts& counts() const { return counts_; }

 private:
  struct Rule {
    const abi::SampleLayout* layout;
    std::uint64_t kept_bits;
    std::uint64_t added_bits;
    std::uint64_t fixed_period;  // zero if each sample has its own
    std::uint64_t most_occurrences;
    bool reported;
    bool any_instruction;
    bool is_clock;
    bool is_tick;
    std::optional<std::uint64_t> timer_id;
  };

  // Gives the number of accesses that it put in the batch.
  std::size_t decode_batch(const perfdata::SampleBlock block) {
    const perfdata::EventSet& events = recording_.event_set();
    // Decoding sets only the fields that the event has, so others must not be left from another
    // event, or from the judging of a tick.
    const bool fields_differ = !events.have_same_fields();
    Access* access = batch_.data();
    for (const std::uint32_t start : block.starts) {
      const abi::RecordView record = block.record(start);
      const std::uint32_t event = events.event_of_sample(record);
      if (event == perfdata::EventSet::kUnknown) [[unlikely]] {
        ++counts_.unknown_event;
        continue;
      }
      if (has_ticks_ || (fields_differ && access->event != event)) {
        *access = {};
      }
      const Rule& rule = rules_[event];
      if (const abi::SampleMisfit misfit = rule.layout->try_decode(record, *access);
          misfit && (!recording_.settings() || misfit.spoils_own_sample())) [[unlikely]] {
        throw recording_.misfit_error(event, block.offset + start, misfit);
      }
      access->event = event;
      access->mode = record.cpu_mode();
      access->clock = access->data_clock = timed_ ? access->time : block.offset + start;
      settle_worth(rule, *access);
      if (rule.reported && (!rule.any_instruction || access->is_on_access())) [[likely]] {
        ++access;
      } else {
        ++counts_.not_memory;
      }
    }
    return static_cast<std::size_t>(access - batch_.data());
  }

  void settle_worth(const Rule& rule, Access& access) {
    access.data_src = (access.data_src & rule.kept_bits) | rule.added_bits;
    if (access.addr == ~std::uint64_t{0}) [[unlikely]] {
      access.addr = 0;  // that was Power's way to say that it has none
    }
    if (rule.fixed_period != 0) {
      access.period = rule.fixed_period;
    }
    access.occurrences = std::clamp<std::uint64_t>(access.period, 1, rule.most_occurrences);
    access.amount = has_ticks_ ? 0 : access.scaled_latency();
    access.cpu_ns = 0;
    if (rule.is_clock) {
      access.cpu_ns = access.period;
      ++counts_.clock_samples;
    }
    if (rule.is_tick) {
      access.is_from_timer = access.id == rule.timer_id;
      if (model_ != nullptr) {
        model_->judge(access);
      }
    }
  }

  const perfdata::Recording& recording_;
  bool timed_;
  bool has_ticks_;
  const WaitModel* model_;
  std::vector<Rule> rules_;
  SampleCounts counts_;
  std::array<Access, kBatchSize> batch_;
};

bool has_times(const perfdata::Recording& recording) {
  return std::ranges::all_of(recording.events(), [](const perfdata::Event& event) {
    return event.attr.sample_id_all && event.attr.samples(abi::kSampleTime);
  });
}

}  // namespace

Profile::Profile(const std::string& path, Progress progress, std::size_t block_size)
    : progress_(std::move(progress)),
      block_size_(block_size),
      recording_(path, progress_),
      events_(event_traits(recording_)),
      timed_(has_times(recording_)) {}

Profile::~Profile() = default;

perfdata::ScanResult Profile::scan(perfdata::Scan scan, const IsDone& is_done) {
  scan.block_size = block_size_;
  scan.stops_at = [&](std::uint64_t offset) {
    if (!has_history_ && last_round_ && history_.rounds >= *last_round_) {
      end_offset_ = may_end_early() ? std::optional(offset) : std::nullopt;
      last_round_ = UINT64_MAX;
    }
    return (end_offset_ && offset >= *end_offset_) || (has_history_ && is_done && is_done());
  };
  if (progress_) {
    scan.on_progress = [&](std::uint64_t done, std::uint64_t total) {
      progress_(scan.on_samples ? "reading samples" : "reading mappings", done, total);
    };
  }
  if (has_history_) {
    return recording_.scan(scan);
  }
  // An earlier pass may have been cancelled half way.
  history_ = {};
  patterns_ = {};
  noted_evidence_ = std::make_unique<EvidenceSet>();
  scan.on_record = [&](abi::RecordView record, std::uint64_t offset) {
    history_.add(recording_, timed_, record, offset);
    for (const perfdata::StallEvidence& evidence : history_.notes.stalls) {
      noted_evidence_->add(evidence, level_times().value_or(perfdata::LevelTimes()));
    }
    history_.notes.stalls.clear();
    for (perfdata::BurstLines& burst : std::exchange(history_.notes.bursts, {})) {
      patterns_.add(std::move(burst));
    }
  };
  const perfdata::ScanResult result = recording_.scan(scan);
  for (auto& [cpu, switches] : history_.switches_by_cpu) {
    std::ranges::stable_sort(switches, {}, &Switch::time);
  }
  history_.deferred_chains.finish();
  patterns_.finish();
  warnings_ = recording_.warnings(result);
  lacks_its_end_ = recording_.lacks_its_end(result);
  has_history_ = true;
  return result;
}

// A FINISHED_ROUND record promises that what follows the next one is no earlier than what came
// before this one. One round more is read for the mappings that tell a library's data from a
// file's.
void Profile::skip_later_rounds() {
  constexpr std::uint64_t kRoundsAhead = 3;
  last_round_ = last_round_.value_or(history_.rounds + kRoundsAhead);
}

// A trace keeps to no rounds. What explains a tick is written later, and so are the heap's objects,
// unless the file is perf's or has already said why it has none. A deferred call chain comes when
// its thread leaves the kernel.
bool Profile::may_end_early() const {
  return timed_ && !has_ticks() && history_.deferred_chains.empty() &&
         std::ranges::none_of(events_, &EventTraits::is_trace) &&
         (!recording_.settings() || !history_.notes.heap.summary.why_not.empty());
}

void Profile::gather_history(unsigned workers) {
  if (has_ticks()) {
    build_wait_model(workers);
  } else if (!has_history_) {
    scan({.workers = workers});
  }
}

void Profile::build_wait_model(unsigned workers) {
  if (!wait_model_) {
    gather_evidence(workers);
  }
  if (wait_model_->is_settled()) {
    return;
  }
  std::vector tallies(workers, wait_model_->empty_tallies());
  decode_all(workers, [&](unsigned worker, Batch batch) {
    for (const Access& access : batch) {
      if (events_[access.event].is_tick) {
        wait_model_->tally(access, tallies[worker]);
      }
    }
  });
  wait_model_->settle(tallies);
}

void Profile::gather_evidence(unsigned workers) {
  // Accesses that were chosen for the purpose make the samples needless.
  const auto& settings = recording_.settings();
  const bool uses_samples = !(settings && settings->notes_stalls);
  const bool is_probed = has_bursts();
  std::vector<EvidenceSet> sets(workers);
  decode_all(workers, [&](unsigned worker, Batch batch) {
    for (const Access& access : batch) {
      const EventTraits& event = events_[access.event];
      if (event.is_tick) {
        sets[worker].add_tick(access, is_probed);
      } else if (uses_samples && event.levels != LevelSource::kNone) {
        sets[worker].add_sample(access, event);
      }
    }
  });
  for (EvidenceSet& set : sets) {
    noted_evidence_->merge(std::move(set));
  }
  const TimedMachine machine{
      .locked_hit_cycles = level_times().value_or(perfdata::LevelTimes()).locked_hit,
      .cpus = recording_.features().online_cpu_count};
  wait_model_ = std::make_unique<WaitModel>(std::move(*noted_evidence_),
                                            is_probed ? std::optional(machine) : std::nullopt);
}

std::optional<perfdata::LevelTimes> Profile::level_times() const {
  const auto& settings = recording_.settings();
  const auto& refined = history_.notes.probe.level_times;
  return refined || !settings ? refined : settings->level_times;
}

Measure Profile::measure() const {
  if (!wait_model_) {
    return Measure::kLatency;
  }
  return wait_model_->is_bound() ? Measure::kWaitBound : Measure::kWait;
}

Measure Profile::measure(const WaitSum& ticks) const {
  const bool is_measured = wait_model_ && wait_model_->knows_levels() && ticks.from_timer_ns == 0;
  return is_measured ? Measure::kWait : measure();
}

bool Profile::has_much_from_timer() const {
  return wait_model_ && wait_model_->bounds_timer_ticks();
}

std::uint64_t Profile::unsampled_kernel_ns() const {
  const perfdata::CommandRun& run = history_.notes.counts.command;
  if (skips_kernel_time()) {
    return run.system_ns;
  }
  return has_much_from_timer()
             ? std::min(run.system_ns, run.cpu_ns - std::min(run.ticked_ns, run.cpu_ns))
             : 0;
}

SampleCounts Profile::for_each_batch(unsigned workers, const OnBatch& on_batch,
                                     const IsDone& is_done) {
  if (has_ticks()) {
    build_wait_model(workers);
  }
  return decode_all(workers, on_batch, is_done);
}

SampleCounts Profile::decode_all(unsigned workers, const OnBatch& on_batch, const IsDone& is_done) {
  const WaitModel* const model =
      wait_model_ && wait_model_->is_settled() ? wait_model_.get() : nullptr;
  std::vector<BatchDecoder> decoders(workers, BatchDecoder(*this, timed_, model));
  const auto on_samples = [&](unsigned worker, const perfdata::SampleBlock& block) {
    decoders[worker].decode(block, [&](std::span<Access> batch) { on_batch(worker, batch); });
  };
  const perfdata::ScanResult scanned =
      scan({.workers = workers, .on_samples = on_samples}, is_done);

  SampleCounts counts =
      history_.trace.empty() ? SampleCounts{} : read_spe(*this, workers, on_batch);
  counts.sample_records = scanned.sample_records;
  for (const BatchDecoder& decoder : decoders) {
    counts.not_memory += decoder.counts().not_memory;
    counts.clock_samples += decoder.counts().clock_samples;
    counts.unknown_event += decoder.counts().unknown_event;
  }
  if (!scanned.was_stopped) {
    report_unread(counts);
  }
  return counts;
}

// What cannot be read must not pass for a run in which nothing happened.
void Profile::report_unread(const SampleCounts& counts) {
  const std::optional<Error> unread = why_unread(*this, counts);
  if (!unread) {
    return;
  }
  if (counts.sample_records + counts.spe_records == counts.not_memory + counts.unknown_event) {
    throw Error(*unread);
  }
  std::string warning = fmt::format("{}; {}", unread->what(), unread->remedy());
  if (std::ranges::count(warnings_, warning) == 0) {
    warnings_.push_back(std::move(warning));
  }
}

const timeline::Timeline& Profile::timeline() {
  if (!timeline_) {
    timeline_.emplace(std::exchange(history_.changes, {}));
  }
  return *timeline_;
}

}  // namespace memprof::access
