#include "memprof/query/aggregate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/query/group_table.h"

namespace memprof::query {
namespace {

// How many bursts each row of a GroupTable rests on. The samples of a burst are neighbours in one
// run of the program, so twenty of them are hardly better evidence than one. Only a row's first
// `enough` bursts are kept, so memory grows with rows and not with the recording.
class BurstCounter {
 public:
  BurstCounter(std::size_t key_words, std::uint8_t enough)
      : key_words_(key_words), enough_(enough), bursts_(key_words + kBurstWords) {}

  // `rows` has just been given this sample, under this key.
  void add(const GroupTable& rows, GroupTable::Key key, const access::Access& sample) {
    const unsigned timed = sample.weight != 0 ? 1 : 0;
    kept_.resize(rows.size());
    std::uint8_t& kept = kept_[*rows.find(key)][timed];
    if (kept == enough_) {
      return;
    }
    key_.assign(key.begin(), key.end());
    key_.insert(key_.end(), {sample.time, std::uint64_t{sample.tid} << 1 | timed});
    if (!bursts_.find(key_)) {
      bursts_.add(key_, {&sample, 1}, {&sample.amount, 1});
      ++kept;
    }
  }

  void merge(BurstCounter other) { bursts_.merge(std::move(other.bursts_)); }

  // For each of the merged `rows`, up to `enough`. If a row has latencies, only the bursts that
  // gave it one count.
  std::vector<std::uint8_t> counts(const GroupTable& rows) const {
    std::vector<std::uint8_t> counts(rows.size());
    for (std::uint32_t entry = 0; entry < bursts_.size(); ++entry) {
      const GroupTable::Key key = bursts_.key(entry);
      const std::uint32_t row = *rows.find(key.first(key_words_));
      const bool timed = (key.back() & 1) != 0;
      if (timed == (rows.totals(row).weight != 0) && counts[row] < enough_) {
        ++counts[row];
      }
    }
    return counts;
  }

 private:
  static constexpr std::size_t kBurstWords = 2;  // the time; the tid, and whether it has a latency

  std::size_t key_words_;
  std::uint8_t enough_;
  GroupTable bursts_;                              // a row's key, then a burst's
  std::vector<std::array<std::uint8_t, 2>> kept_;  // by row: without a latency, and with
  std::vector<std::uint64_t> key_;
};

using access::Access;
using access::Batch;
using access::kBatchSize;

void histogram_bins(KeyReader& reader, Batch batch, Values out) {
  std::ranges::transform(batch, reader.sources_of(batch), out.begin(),
                         [](const Access& sample, const SourceNames* source) {
                           return bin_of(source->level, sample.weight);
                         });
}

// As a key, so that the groupings of one pass share its values.
constexpr SortKey kBinKey{"bin", "", ValueKind::kNumber, Needs::kNothing, histogram_bins, ""};

// One worker's rows. It turns a batch into a column of integers for each key, packs those into a
// few words for each sample, and adds them to its own GroupTable. No sample costs an allocation, a
// string or a lock.
class Grouper {
 public:
  Grouper(const access::Profile& profile, std::shared_ptr<const Grouping> grouping)
      : grouping_(std::move(grouping)),
        events_(profile.events()),
        has_ticks_(profile.has_ticks()),
        has_only_ticks_(profile.has_only_ticks()),
        layout_(grouping_->keys),
        result_{layout_, GroupTable(layout_.words(), has_ticks_, grouping_->with_squares)},
        packed_(kBatchSize * layout_.words()) {
    if (grouping_->with_callers) {
      result_.callers.emplace(layout_.words() + kPathWords, has_ticks_);
    }
    if (grouping_->with_histograms && profile.has_bursts()) {
      bursts_.emplace(layout_.words(), kFewestTrustedSamples);
    }
    if (grouping_->make_last_extract) {
      last_extract_ = grouping_->make_last_extract();
    }
  }

  void add(KeyReader& reader, Batch batch) {
    if (grouping_->keeps) {
      kept_.clear();
      std::ranges::copy_if(batch, std::back_inserter(kept_), std::cref(grouping_->keeps));
      batch = kept_;
    }
    if (grouping_->first_key_among) {
      batch = reader.choose(batch, *layout_.keys().front(), *grouping_->first_key_among, chosen_);
    }
    pack_keys(reader, batch);
    const GroupTable::Amounts amounts = amounts_of(batch);
    result_.rows.add(packed_, batch, amounts,
                     grouping_->with_histograms ? reader.values(kBinKey, batch)
                                                : std::span<const std::uint64_t>());
    if (result_.callers) {
      result_.callers->add(keys_with_callers(reader, batch), batch, amounts);
    }
    for (std::size_t index = 0; bursts_ && index < batch.size(); ++index) {
      if (events_[batch[index].event].in_bursts) {
        const auto key = std::span(packed_).subspan(index * layout_.words(), layout_.words());
        bursts_->add(result_.rows, key, batch[index]);
      }
    }
  }

  void merge(Grouper&& other) {
    result_.rows.merge(std::move(other.result_.rows));
    if (result_.callers) {
      result_.callers->merge(std::move(*other.result_.callers));
    }
    if (bursts_) {
      bursts_->merge(std::move(*other.bursts_));
    }
  }

  Grouped finish() {
    if (bursts_) {
      result_.bursts = bursts_->counts(result_.rows);
    }
    return std::move(result_);
  }

 private:
  void pack_keys(KeyReader& reader, Batch batch) {
    const ShownEvents& events = grouping_->events;
    const std::size_t words = layout_.words();
    std::ranges::fill(packed_, 0);
    const bool has_tables = !events.tables.empty() && (has_only_ticks_ || events_.size() > 1);
    for (std::size_t index = 0; has_tables && index < batch.size(); ++index) {
      // Where ticks are the only samples, their table is one of accesses.
      const bool is_in_no_table = has_only_ticks_ && !batch[index].is_on_access();
      packed_[index * words] =
          is_in_no_table ? events.tables.size() : events.table_of_event[batch[index].event];
    }
    const SortKeys& keys = layout_.keys();
    for (std::size_t key = 0; key < keys.size(); ++key) {
      if (last_extract_ && key + 1 == keys.size()) {
        last_extract_(reader, batch, values_);
        layout_.pack(key, std::span(values_).first(batch.size()), packed_);
      } else if (grouping_->names_idle_ticks) {
        layout_.pack(key, reader.values_or_not_waiting(*keys[key], batch), packed_);
      } else {
        layout_.pack(key, reader.values(*keys[key], batch), packed_);
      }
    }
  }

  GroupTable::Amounts amounts_of(Batch batch) {
    if (grouping_->amount_of) {
      std::ranges::transform(batch, amounts_.begin(), std::cref(grouping_->amount_of));
    } else if (!has_ticks_) {
      std::ranges::transform(batch, amounts_.begin(), &Access::amount);
    } else {
      // Accesses have no part in the wait, but their own tables rank them as in a file with none.
      std::ranges::transform(batch, amounts_.begin(), [&](const Access& sample) {
        return events_[sample.event].is_tick ? sample.amount : sample.total_latency();
      });
    }
    return std::span(amounts_).first(batch.size());
  }

  GroupTable::Key keys_with_callers(KeyReader& reader, Batch batch) {
    // Under a row that does not name the sampled function, a path starts with it.
    const bool with_leaf = std::ranges::none_of(layout_.keys(), &SortKey::names_function);
    if (with_leaf) {
      reader.resolver().code_names(access::Resolver::CodeName::kFunction, reader.code_of(batch),
                                   values_);
    }
    const std::size_t words = layout_.words();
    with_paths_.resize(batch.size() * (words + kPathWords));
    auto out = with_paths_.begin();
    for (std::size_t index = 0; index < batch.size(); ++index) {
      std::array<access::NameId, kPathLength> path{static_cast<access::NameId>(values_[index])};
      reader.resolver().callers(batch[index], std::span(path).subspan(with_leaf ? 1 : 0));
      out = std::copy_n(&packed_[index * words], words, out);
      out = std::ranges::copy(std::bit_cast<std::array<std::uint64_t, kPathWords>>(path), out).out;
    }
    return with_paths_;
  }

  std::shared_ptr<const Grouping> grouping_;
  std::span<const access::EventTraits> events_;
  bool has_ticks_;
  bool has_only_ticks_;
  KeyLayout layout_;
  Grouped result_;
  std::optional<BurstCounter> bursts_;
  Grouping::Extract last_extract_;
  std::vector<Access> kept_;
  std::vector<Access> chosen_;
  std::array<std::uint64_t, kBatchSize> values_{};
  std::array<std::uint64_t, kBatchSize> amounts_{};
  std::vector<std::uint64_t> packed_;
  std::vector<std::uint64_t> with_paths_;
};

// "cpu_core/cycles/" and "cpu_atom/cycles/" are one event on two kinds of core.
bool same_but_for_core(const access::EventTraits& left, const access::EventTraits& right) {
  const auto terms = [](std::string_view name) {
    return name.substr(std::min(name.find('/'), name.size()));
  };
  if (left.direction || right.direction) {
    return left.direction == right.direction && left.ldlat_cycles == right.ldlat_cycles;
  }
  return left.name.starts_with("cpu_") && right.name.starts_with("cpu_") &&
         terms(left.name) == terms(right.name);
}

}  // namespace

KeyLayout::KeyLayout(SortKeys keys) : keys_(std::move(keys)) {
  std::optional<std::size_t> half_used = 0;  // by the table's number
  for (const SortKey* key : keys_) {
    if (!key->fits_32_bits()) {
      places_.push_back({words_++, 0, UINT64_MAX});
    } else if (half_used) {
      places_.push_back({*std::exchange(half_used, std::nullopt), 32});
    } else {
      half_used = words_;
      places_.push_back({words_++, 0});
    }
  }
}

void KeyLayout::pack(std::size_t index, std::span<const std::uint64_t> values,
                     std::span<std::uint64_t> packed) const {
  const auto [word, shift, mask] = places_[index];
  const std::size_t words = words_;
  for (std::size_t sample = 0; sample < values.size(); ++sample) {
    packed[sample * words + word] |= values[sample] << shift;
  }
}

void group(Query& query, Grouping grouping, std::function<void(Grouped)> then) {
  Wants wants{grouping.with_callers ? Needs::kHistory : Needs::kNothing, grouping.every_tick};
  for (const SortKey* key : grouping.keys) {
    wants.needs = std::max(wants.needs, key->needs);
  }
  const auto shared = std::make_shared<const Grouping>(std::move(grouping));
  query.collect(
      wants, [&query, shared] { return Grouper(query.profile(), shared); },
      [then = std::move(then)](Grouper merged) { then(merged.finish()); });
}

bool holds_accesses(std::span<const access::EventTraits> tables, std::uint32_t table) {
  return table < tables.size() &&
         (!tables[table].is_tick || std::ranges::all_of(tables, &access::EventTraits::is_tick));
}

ShownEvents shown_events(std::span<const access::EventTraits> events, bool merge_hybrid) {
  ShownEvents result;
  for (const access::EventTraits& event : events) {
    const auto twin = !merge_hybrid ? result.tables.end()
                                    : std::ranges::find_if(result.tables, [&](const auto& table) {
                                        return same_but_for_core(table, event);
                                      });
    result.table_of_event.push_back(static_cast<std::uint32_t>(twin - result.tables.begin()));
    if (event.reported && twin == result.tables.end()) {
      result.tables.push_back(event);
    } else if (event.reported) {
      twin->name += " + " + event.name;
    }
  }
  return result;
}

}  // namespace memprof::query
