#include "memprof/query/aggregate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <utility>

namespace memprof::query {
namespace {

using access::Access;
using access::Batch;
using access::kBatchSize;

// All that one worker writes to while it goes over its share of the samples.
class Worker {
 public:
  Worker(Analysis& analysis, SampleFilter sample_filter, std::span<const Grouping> groupings,
         const EventTables& tables)
      : reader_(analysis),
        sample_filter_(std::move(sample_filter)),
        groupings_(groupings),
        events_(analysis.profile().events()),
        tables_(tables),
        has_ticks_(analysis.profile().has_ticks()),
        has_only_ticks_(has_ticks_ && !analysis.profile().has_levels()),
        not_waiting_(analysis.names().hint(std::string(kNotWaiting))) {
    for (const Grouping& grouping : groupings) {
      const KeyLayout layout(grouping.keys);
      Grouped& grouped =
          result_.groupings.emplace_back(Grouped{layout, GroupTable(layout.words(), has_ticks_)});
      if (grouping.with_callers) {
        grouped.callers.emplace(layout.words() + kPathWords, has_ticks_);
      }
      if (analysis.profile().has_bursts()) {
        bursts_.emplace_back(layout.words(), kFewestTrustedSamples);
      }
      packed_.resize(std::max(packed_.size(), kBatchSize * layout.words()));
    }
  }

  void add(std::span<Access> all) {
    const std::size_t accesses = count_accesses(all);
    result_.counts.not_memory += all.size() - accesses;
    const std::span<Access> kept = sample_filter_.apply(reader_, all);
    result_.filtered += accesses - count_accesses(kept);
    const Batch ticks = has_ticks_ ? part_off_ticks(kept) : Batch();
    for (std::size_t index = 0; index < kept.size(); ++index) {
      bins_[index] = bin_of(reader_.source(kept[index].data_src).level, kept[index].weight);
    }
    for (std::size_t index = 0; index < groupings_.size(); ++index) {
      const Batch batch = groupings_[index].only_ticks ? ticks : kept;
      Grouped& grouped = result_.groupings[index];
      pack_keys(groupings_[index], grouped.layout, batch);
      grouped.rows.add(packed_, batch, bins_);
      if (grouped.callers) {
        add_callers(grouped, batch);
      }
      if (!bursts_.empty()) {
        add_bursts(grouped, batch, bursts_[index]);
      }
    }
  }

  Aggregate& result() { return result_; }
  // For each grouping, if the recording has bursts.
  std::vector<BurstCounter>& bursts() { return bursts_; }

 private:
  // Where ticks are the only samples, their table is one of accesses.
  bool is_in_no_table(const Access& sample) const {
    return has_only_ticks_ && !sample.is_on_access();
  }

  std::size_t count_accesses(Batch batch) const {
    const auto is_left_out = [&](const Access& sample) { return is_in_no_table(sample); };
    return batch.size() - (has_only_ticks_
                               ? static_cast<std::size_t>(std::ranges::count_if(batch, is_left_out))
                               : 0);
  }

  // Moves the ticks to the front, and gives them. The others have no part in the wait, but their
  // own tables rank them as in a file with no ticks.
  Batch part_off_ticks(std::span<Access> batch) const {
    const auto others = std::ranges::partition(
        batch, [&](const Access& sample) { return events_[sample.event].is_tick; });
    for (Access& sample : others) {
      const std::uint64_t period = events_[sample.event].in_bursts ? 1 : sample.period;
      sample.amount = sample.weight * std::max<std::uint64_t>(period, 1);
    }
    return batch.first(batch.size() - others.size());
  }

  void add_bursts(const Grouped& grouped, Batch batch, BurstCounter& count) const {
    const std::size_t words = grouped.layout.words();
    for (std::size_t index = 0; index < batch.size(); ++index) {
      if (events_[batch[index].event].in_bursts) {
        count.add(grouped.rows, std::span(packed_).subspan(index * words, words), batch[index]);
      }
    }
  }

  void pack_keys(const Grouping& grouping, const KeyLayout& layout, Batch batch) {
    const std::size_t words = layout.words();
    std::fill_n(packed_.begin(), batch.size() * words, 0);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      packed_[index * words] = is_in_no_table(batch[index])
                                   ? tables_.tables.size()
                                   : tables_.table_of_event[batch[index].event];
    }
    for (std::size_t key = 0; key < layout.keys().size(); ++key) {
      const SortKey& sort_key = *layout.keys()[key];
      sort_key.extract(reader_, batch, values_);
      if (grouping.names_idle_ticks && sort_key.timer_cannot_know() &&
          sort_key.kind == ValueKind::kName) {
        name_idle_ticks(batch);
      }
      layout.pack(key, std::span(values_).first(batch.size()), packed_);
    }
  }

  void name_idle_ticks(Batch batch) {
    for (std::size_t index = 0; index < batch.size(); ++index) {
      if (values_[index] == access::kNoName && events_[batch[index].event].is_tick &&
          batch[index].cause == access::Cause::kNone) {
        values_[index] = not_waiting_;
      }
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
  SampleFilter sample_filter_;
  std::span<const Grouping> groupings_;
  std::span<const access::EventTraits> events_;
  const EventTables& tables_;
  bool has_ticks_;
  bool has_only_ticks_;
  access::NameId not_waiting_;
  Aggregate result_;
  std::vector<BurstCounter> bursts_;
  std::array<Bin, kBatchSize> bins_{};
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
                    const EventTables& events) {
  analysis.profile().keep_every_tick();
  analysis.prepare(needs_of(filter, groupings));
  const SampleFilter sample_filter(filter, analysis);
  // Each is made by its own thread, so that no two share a cache line.
  std::vector<std::unique_ptr<Worker>> workers(analysis.workers());
  const auto worker_at = [&](unsigned index) -> Worker& {
    if (!workers[index]) {
      workers[index] = std::make_unique<Worker>(analysis, sample_filter, groupings, events);
    }
    return *workers[index];
  };
  const access::SampleCounts counts = analysis.profile().for_each_batch(
      analysis.workers(),
      [&](unsigned index, std::span<Access> batch) { worker_at(index).add(batch); });

  Aggregate total = std::move(worker_at(0).result());
  std::vector<BurstCounter> bursts = std::move(worker_at(0).bursts());
  const std::uint64_t first_not_memory = std::exchange(total.counts, counts).not_memory;
  total.counts.not_memory += first_not_memory;
  workers.front().reset();
  std::erase(workers, nullptr);
  for (const auto& worker : workers) {
    total.counts.not_memory += worker->result().counts.not_memory;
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

}  // namespace memprof::query
