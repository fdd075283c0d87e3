#include "memprof/access/profile.h"

#include <algorithm>
#include <array>
#include <utility>

#include "spe_reader.h"

namespace memprof::access {
namespace {

constexpr std::uint64_t kOpBits = 0x1f;

// One worker's decoding of SAMPLE records.
class alignas(128) BatchDecoder {
 public:
  BatchDecoder(const perfdata::Recording& recording, std::span<const EventKind> events, bool timed)
      : recording_(recording), timed_(timed) {
    for (const EventKind& kind : events) {
      rules_.push_back(
          {.kept_bits = kind.direction ? ~kOpBits : ~std::uint64_t{0},
           .added_bits = kind.direction ? static_cast<std::uint64_t>(*kind.direction) : 0,
           .reported = kind.reported,
           .any_instruction = kind.samples_any_instruction});
    }
  }

  template <typename OnBatch>
  void decode(const perfdata::SampleBlock& block, OnBatch on_batch) {
    for (auto starts = block.starts; !starts.empty();) {
      const auto some = starts.first(std::min(starts.size(), kBatchSize));
      starts = starts.subspan(some.size());
      std::size_t size = 0;
      for (const std::uint32_t start : some) {
        size += decode_one(block.record(start), block.offset + start, batch_[size]) ? 1U : 0U;
      }
      if (size != 0) {
        on_batch(std::span(batch_).first(size));
      }
    }
  }

  const SampleCounts& counts() const { return counts_; }

 private:
  struct Rule {
    std::uint64_t kept_bits;
    std::uint64_t added_bits;
    bool reported;
    bool any_instruction;
  };

  bool decode_one(abi::RecordView record, std::uint64_t offset, Access& access) {
    const perfdata::EventSet& events = recording_.event_set();
    const std::uint32_t event = events.event_of_sample(record);
    if (event == perfdata::EventSet::kUnknown) {
      ++counts_.unknown_event;
      return false;
    }
    // Decoding sets only the fields that the event has, so others must not be left from another.
    if (!events.have_same_fields() && access.event != event) {
      access = {};
    }
    if (!events.layout(event).decode(record, access)) {
      throw recording_.damage(offset, "a sample is shorter than its fields");
    }
    const Rule& rule = rules_[event];
    access.event = event;
    access.mode = record.cpu_mode();
    access.clock = timed_ ? access.time : offset;
    access.data_src = (access.data_src & rule.kept_bits) | rule.added_bits;
    // Power's way to say that it has no address.
    access.addr = access.addr == ~std::uint64_t{0} ? 0 : access.addr;
    const bool is_access =
        rule.reported && (!rule.any_instruction || (access.data_src & kOpBits) != abi::kOpNone);
    counts_.not_memory += is_access ? 0 : 1;
    return is_access;
  }

  const perfdata::Recording& recording_;
  bool timed_;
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
      events_(event_kinds(recording_)),
      timed_(has_times(recording_)) {}

perfdata::ScanResult Profile::scan(perfdata::Scan scan) {
  scan.block_size = block_size_;
  if (progress_) {
    scan.on_progress = [&](std::uint64_t done, std::uint64_t total) {
      progress_(scan.on_samples ? "reading samples" : "reading mappings", done, total);
    };
  }
  if (has_history_) {
    return recording_.scan(scan);
  }
  scan.on_record = [&](abi::RecordView record, std::uint64_t offset) {
    history_.add(recording_, timed_, record, offset);
  };
  const perfdata::ScanResult result = recording_.scan(scan);
  for (auto& [cpu, switches] : history_.switches_by_cpu) {
    std::ranges::stable_sort(switches, {}, &Switch::time);
  }
  warnings_ = recording_.warnings(result);
  lacks_its_end_ = recording_.lacks_its_end(result);
  has_history_ = true;
  return result;
}

void Profile::keep_every_tick() {
  for (EventKind& event : events_) {
    event.samples_any_instruction &= !event.measures_cpu_time;
  }
}

void Profile::gather_history(unsigned workers) {
  if (!has_history_) {
    scan({.workers = workers});
  }
}

SampleCounts Profile::for_each_batch(unsigned workers, const OnBatch& on_batch) {
  std::vector<BatchDecoder> decoders(workers, BatchDecoder(recording_, events_, timed_));
  const auto on_samples = [&](unsigned worker, const perfdata::SampleBlock& block) {
    decoders[worker].decode(block, [&](std::span<Access> batch) { on_batch(worker, batch); });
  };
  const perfdata::ScanResult scanned = scan({.workers = workers, .on_samples = on_samples});

  SampleCounts counts =
      history_.trace.empty() ? SampleCounts{} : read_spe(*this, workers, on_batch);
  counts.sample_records = scanned.sample_records;
  for (const BatchDecoder& decoder : decoders) {
    counts.not_memory += decoder.counts().not_memory;
    counts.unknown_event += decoder.counts().unknown_event;
  }
  return counts;
}

const timeline::Timeline& Profile::timeline() {
  if (!timeline_) {
    timeline_.emplace(std::exchange(history_.changes, {}));
  }
  return *timeline_;
}

}  // namespace memprof::access
