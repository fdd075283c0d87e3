#include "memprof/report/aggregate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <utility>

#include "memprof/report/report.h"

namespace memprof::report {
namespace {

using access::Access;
using access::Batch;
using access::kBatchSize;

// All that one worker writes to while it goes over its share of the samples.
class Worker {
 public:
  Worker(Analysis& analysis, Sieve sieve, std::span<const Grouping> groupings,
         std::span<const std::uint32_t> table_of_event)
      : reader_(analysis),
        sieve_(std::move(sieve)),
        events_(analysis.profile().events()),
        table_of_event_(table_of_event) {
    for (const Grouping& grouping : groupings) {
      const KeyLayout layout(grouping.keys);
      Grouped& grouped =
          result_.groupings.emplace_back(Grouped{layout, GroupTable(layout.words())});
      if (grouping.with_callers) {
        grouped.callers.emplace(layout.words() + kPathWords);
      }
      if (analysis.profile().has_bursts()) {
        bursts_.emplace_back(layout.words(), kFewestTrustedSamples);
      }
      packed_.resize(std::max(packed_.size(), kBatchSize * layout.words()));
    }
  }

  void add(std::span<Access> all) {
    const Batch batch = sieve_.apply(reader_, all);
    result_.filtered += all.size() - batch.size();
    for (std::size_t index = 0; index < batch.size(); ++index) {
      marks_[index] = mark_of(reader_.source(batch[index].data_src).level, batch[index].weight);
    }
    const Batch weighed = bursts_.empty() ? batch : weigh_ticks_by_time(batch);
    for (std::size_t index = 0; index < result_.groupings.size(); ++index) {
      Grouped& grouped = result_.groupings[index];
      pack_keys(grouped.layout, batch);
      grouped.rows.add(packed_, weighed, marks_);
      if (grouped.callers) {
        add_callers(grouped, weighed);
      }
      if (!bursts_.empty()) {
        add_bursts(grouped, batch, bursts_[index]);
      }
    }
  }

  Aggregate& result() { return result_; }
  // For each grouping, if the recording has bursts.
  std::vector<BurstTally>& bursts() { return bursts_; }

 private:
  Batch weigh_ticks_by_time(Batch batch) {
    weighed_.assign(batch.begin(), batch.end());
    for (Access& sample : weighed_) {
      sample.weight = events_[sample.event].is_tick ? sample.period : sample.weight;
    }
    return weighed_;
  }

  void add_bursts(const Grouped& grouped, Batch batch, BurstTally& tally) const {
    const std::size_t words = grouped.layout.words();
    for (std::size_t index = 0; index < batch.size(); ++index) {
      if (events_[batch[index].event].in_bursts) {
        tally.add(grouped.rows, std::span(packed_).subspan(index * words, words), batch[index]);
      }
    }
  }

  void pack_keys(const KeyLayout& layout, Batch batch) {
    const std::size_t words = layout.words();
    std::fill_n(packed_.begin(), batch.size() * words, 0);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      packed_[index * words] = table_of_event_[batch[index].event];
    }
    for (std::size_t key = 0; key < layout.keys().size(); ++key) {
      layout.keys()[key]->extract(reader_, batch, values_);
      layout.pack(key, std::span(values_).first(batch.size()), packed_);
    }
  }

  void add_callers(Grouped& grouped, Batch batch) {
    // Under a row that does not name the sampled function, a path starts with it.
    const bool with_leaf = std::ranges::none_of(grouped.layout.keys(), &SortKey::names_function);
    if (with_leaf) {
      reader_.resolver().code_names(access::Resolver::CodeName::kFunction, batch, values_);
    }
    const std::size_t words = grouped.layout.words();
    with_paths_.resize(batch.size() * (words + kPathWords));
    auto out = with_paths_.begin();
    for (std::size_t index = 0; index < batch.size(); ++index) {
      std::array<access::NameId, kPathLength> path{static_cast<access::NameId>(values_[index])};
      reader_.resolver().callers(batch[index], std::span(path).subspan(with_leaf ? 1 : 0));
      out = std::copy_n(&packed_[index * words], words, out);
      out = std::ranges::copy(std::bit_cast<std::array<std::uint64_t, kPathWords>>(path), out).out;
    }
    grouped.callers->add(with_paths_, batch, {});
  }

  KeyReader reader_;
  Sieve sieve_;
  std::span<const access::EventTraits> events_;
  std::span<const std::uint32_t> table_of_event_;
  Aggregate result_;
  std::vector<BurstTally> bursts_;
  std::vector<Access> weighed_;
  std::array<Mark, kBatchSize> marks_{};
  std::array<std::uint64_t, kBatchSize> values_{};
  std::vector<std::uint64_t> packed_;
  std::vector<std::uint64_t> with_paths_;
};

Needs needs_of(const Filter& filter, std::span<const Grouping> groupings) {
  Needs needs = filter.needs();
  for (const Grouping& grouping : groupings) {
    for (const SortKey* key : grouping.keys) {
      needs = std::max(needs, grouping.with_callers ? Needs::kHistory : key->needs);
    }
  }
  return needs;
}

}  // namespace

KeyLayout::KeyLayout(SortKeys keys) : keys_(std::move(keys)) {
  std::optional<std::size_t> half_used = 0;  // by the table's number
  for (const SortKey* key : keys_) {
    if (!key->fits_32_bits()) {
      places_.push_back({words_++, 0});
    } else if (half_used) {
      places_.push_back({*std::exchange(half_used, std::nullopt), 32});
    } else {
      half_used = words_;
      places_.push_back({words_++, 0});
    }
  }
}

std::vector<std::uint64_t> KeyLayout::in_table(GroupTable::Key key, std::uint32_t table) {
  std::vector<std::uint64_t> moved(key.begin(), key.end());
  moved.at(0) = key[0] >> 32 << 32 | table;
  return moved;
}

std::uint64_t KeyLayout::value(GroupTable::Key key, std::size_t index) const {
  const std::uint64_t shifted = key[places_[index].word] >> places_[index].shift;
  return keys_[index]->fits_32_bits() ? static_cast<std::uint32_t>(shifted) : shifted;
}

void KeyLayout::pack(std::size_t index, std::span<const std::uint64_t> values,
                     std::span<std::uint64_t> packed) const {
  const auto [word, shift] = places_[index];
  const std::size_t words = words_;
  for (std::size_t sample = 0; sample < values.size(); ++sample) {
    packed[sample * words + word] |= values[sample] << shift;
  }
}

Aggregate aggregate(Analysis& analysis, const Filter& filter, std::span<const Grouping> groupings,
                    std::span<const std::uint32_t> table_of_event) {
  analysis.prepare(needs_of(filter, groupings));
  const Sieve sieve(filter, analysis);
  // Each is made by its own thread, so that no two share a cache line.
  std::vector<std::unique_ptr<Worker>> workers(analysis.workers());
  const auto worker_at = [&](unsigned index) -> Worker& {
    if (!workers[index]) {
      workers[index] = std::make_unique<Worker>(analysis, sieve, groupings, table_of_event);
    }
    return *workers[index];
  };
  const access::SampleCounts counts = analysis.profile().for_each_batch(
      analysis.workers(),
      [&](unsigned index, std::span<Access> batch) { worker_at(index).add(batch); });

  Aggregate total = std::move(worker_at(0).result());
  std::vector<BurstTally> bursts = std::move(worker_at(0).bursts());
  total.counts = counts;
  workers.front().reset();
  std::erase(workers, nullptr);
  for (const auto& worker : workers) {
    total.filtered += worker->result().filtered;
  }
  parallel_for(groupings.size(), analysis.workers(), [&](unsigned /*worker*/, std::size_t index) {
    Grouped& into = total.groupings[index];
    for (const auto& worker : workers) {
      Grouped& from = worker->result().groupings[index];
      into.rows.merge(std::move(from.rows));
      if (into.callers) {
        into.callers->merge(std::move(*from.callers));
      }
      if (!bursts.empty()) {
        bursts[index].merge(std::move(worker->bursts()[index]));
      }
    }
    if (!bursts.empty()) {
      into.bursts = bursts[index].counts(into.rows);
    }
  });
  return total;
}

}  // namespace memprof::report
