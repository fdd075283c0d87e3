#include "memprof/views/stack_export.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/query/event_tables.h"
#include "memprof/query/filter_text.h"
#include "stacks/code_locations.h"
#include "stacks/stack_sums.h"
#include "words/commentary.h"

namespace memprof::views {
namespace {

constexpr auto kWeightNames =
    std::to_array<std::string_view>({"samples", "latency", "cpu", "wait"});

void cause_names(KeyReader& reader, access::Batch batch, query::Values out) {
  std::ranges::transform(batch, out.begin(), [&](const access::Access& access) {
    if (access.cause == access::Cause::kNone) {
      return access::kNoName;
    }
    return reader.names().name(std::string(name_of(access.cause).key));
  });
}

constexpr SortKey kCauseKey{"cause",     "", query::ValueKind::kName, query::Needs::kNothing,
                            cause_names, ""};

// In another tool's menu, "mem" and "comm" would mean nothing.
table::Label label_for(const SortKey& key) {
  const std::string name(key.topic == Topic::kLevel ? "level"
                         : key.name == "comm"       ? "thread"
                                                    : key.name);
  // Out of its column, a table's "N/A" would not say what is not known.
  return {name, key.needs_address() ? key.column().unknown_text : name + " unknown"};
}

table::Cell label_value(const SortKey& key, std::uint64_t value, const access::NamePool& names) {
  if (value != 0 && (key.kind == query::ValueKind::kId || key.kind == query::ValueKind::kNumber)) {
    return key.kind == query::ValueKind::kId ? value - 1 : value;
  }
  return key.cell(value, names);
}

// The rows of the sums as stacks, in an order that is the same for any number of workers.
class StackRows {
 public:
  StackRows(StackSums sums, std::vector<std::uint32_t> location_of_place,
            const access::NamePool& names)
      : sums_(std::move(sums)), location_of_place_(std::move(location_of_place)), names_(names) {
    sort_rows();
  }

  std::size_t size() const { return order_.size(); }

  table::Stack stack(std::size_t place, std::span<const StackWeight> weights) const {
    const std::uint32_t row = order_[place];
    table::Stack stack{.event = sums_.table_of(row)};
    const auto nodes = sums_.pool->nodes();
    for (StackId id = sums_.stack_of(row); id != kEmptyStack; id = nodes[id].callers) {
      stack.locations.push_back(location_of_place_[nodes[id].place]);
    }
    stack.labels.reserve(sums_.labels.size());
    for (std::size_t label = 0; label < sums_.labels.size(); ++label) {
      stack.labels.push_back(label_value(*sums_.labels[label], sums_.label_of(row, label), names_));
    }
    for (const StackWeight weight : weights) {
      stack.values.push_back(sums_.value_of(row, weight));
    }
    return stack;
  }

 private:
  void sort_rows() {
    const std::vector<std::uint32_t> stack_ranks = sums_.pool->ranks(location_of_place_);
    const std::vector<std::uint32_t> name_ranks = names_.ranks();
    const auto label_rank = [&](std::uint32_t row, std::size_t label) -> std::uint64_t {
      const std::uint64_t value = sums_.label_of(row, label);
      return sums_.labels[label]->kind == query::ValueKind::kName ? name_ranks[value] : value;
    };
    // The stack's rank is kept beside the row, since it decides nearly every comparison.
    std::vector<std::pair<std::uint64_t, std::uint32_t>> rows;
    rows.reserve(sums_.rows.size());
    for (std::uint32_t row = 0; row < sums_.rows.size(); ++row) {
      rows.emplace_back(std::uint64_t{sums_.table_of(row)} << 32 | stack_ranks[sums_.stack_of(row)],
                        row);
    }
    std::ranges::sort(rows, [&](const auto& left, const auto& right) {
      std::strong_ordering order = left.first <=> right.first;
      for (std::size_t label = 0; std::is_eq(order) && label < sums_.labels.size(); ++label) {
        order = label_rank(left.second, label) <=> label_rank(right.second, label);
      }
      return std::is_lt(order);
    });
    for (const auto& [rank, row] : rows) {
      order_.push_back(row);
    }
  }

  StackSums sums_;
  std::vector<std::uint32_t> location_of_place_;
  const access::NamePool& names_;
  std::vector<std::uint32_t> order_;
};

// By StackWeight, how many events have any of it.
using EventsWithWeight = std::array<std::size_t, kWeightNames.size()>;

EventsWithWeight count_events_with_weight(const StackSums& sums, std::size_t events) {
  EventsWithWeight counts{};
  for (std::size_t weight = 0; weight < counts.size(); ++weight) {
    std::vector<bool> has(events);
    for (std::uint32_t row = 0; row < sums.rows.size(); ++row) {
      if (sums.value_of(row, static_cast<StackWeight>(weight)) != 0) {
        has[sums.table_of(row)] = true;
      }
    }
    counts.at(weight) = static_cast<std::size_t>(std::ranges::count(has, true));
  }
  return counts;
}

std::size_t events_with(const EventsWithWeight& counts, StackWeight weight) {
  return counts.at(static_cast<std::size_t>(weight));
}

// Samples are always among them, and first. A wait of zero is a finding, so it stays.
std::vector<StackWeight> weights_present(const access::Profile& profile,
                                         const EventsWithWeight& counts) {
  std::vector<StackWeight> present{StackWeight::kSamples};
  for (const StackWeight weight : {StackWeight::kLatency, StackWeight::kCpuTime}) {
    if (events_with(counts, weight) != 0) {
      present.push_back(weight);
    }
  }
  if (profile.has_ticks()) {
    present.push_back(StackWeight::kWait);
  }
  return present;
}

std::size_t choose_weight(const access::Profile& profile, std::span<const StackWeight> present,
                          std::optional<StackWeight> asked) {
  const StackWeight usual = profile.has_ticks() ? StackWeight::kWait : StackWeight::kLatency;
  const auto found = std::ranges::find(present, asked.value_or(usual));
  if (found == present.end() && asked) {
    throw Error(fmt::format("these samples have no {}",
                            asked == StackWeight::kLatency ? "latency" : "CPU time"),
                "leave out --weight, or use --weight=samples");
  }
  return found != present.end() ? static_cast<std::size_t>(found - present.begin()) : 0;
}

table::Measure measure_of(StackWeight weight, const access::Profile& profile) {
  const std::string name(kWeightNames.at(static_cast<std::size_t>(weight)));
  switch (weight) {
    case StackWeight::kSamples:
      return {name, "count", "The weights are samples."};
    case StackWeight::kLatency:
      return {name, caveats::latency_unit(profile),
              fmt::format("The weights are latency, in {}, times the sampling period. For samples "
                          "that have none, such as stores, use --weight=samples.",
                          caveats::latency_unit(profile))};
    case StackWeight::kCpuTime:
      return {name, "nanoseconds", "The weights are CPU time, in nanoseconds."};
    case StackWeight::kWait:
      break;
  }
  return {name, "nanoseconds", "The weights are the wait for memory, in nanoseconds."};
}

void add_sentences(const access::Profile& profile, const StackSums& sums,
                   const EventsWithWeight& counts, StackWeight chosen,
                   table::StackProfile& result) {
  RowSums all;
  for (std::uint32_t row = 0; row < sums.rows.size(); ++row) {
    sums.rows.add_to(all, row);
  }
  // A timer's ticks that are on no access are in no row, but they too were seen not to wait.
  if (profile.has_ticks() && !profile.has_levels() && sums.filtered == 0) {
    all.wait.ticks += sums.counts.not_memory;
  }
  const Findings findings{
      .samples = all.samples,
      .has_latency = all.weight != 0,
      .wait = all.wait,
      .lacks_ticks = profile.has_ticks() && all.wait.ticks == 0,
      .names_heap = std::ranges::any_of(sums.labels, &SortKey::needs_heap_names)};
  const query::Aggregate seen{.counts = sums.counts, .filtered = sums.filtered};
  result.method = method_sentences(profile, seen, findings);
  result.caveats = caveats::texts_of(report_caveats(profile, seen, findings));
  // Only those who look at that weight need to be told.
  const auto tell_of = [&](StackWeight weight, std::string sentence) {
    std::vector<std::string>& sentences = weight == chosen ? result.caveats : result.method;
    sentences.push_back(std::move(sentence));
  };
  if (events_with(counts, StackWeight::kSamples) > 1) {
    tell_of(StackWeight::kSamples,
            "Each event is sampled at its own rate, so compare samples only within one: the label "
            "'event' or -t tells them apart.");
  }
  if (all.wait.cpu_ns != 0 && sums.counts.not_memory != 0 && !profile.has_levels()) {
    tell_of(StackWeight::kCpuTime,
            "The CPU time leaves out the samples that were not on a memory access.");
  }
  if (profile.has_ticks() && all.wait.wait_ns == 0 && all.wait.ticks != 0) {
    tell_of(StackWeight::kWait,
            "Nothing waited for memory, so no stack has any wait. For where the CPU time goes, use "
            "--weight=cpu.");
  }
}

}  // namespace

StackWeight parse_stack_weight(std::string_view name) {
  const auto* const found = std::ranges::find(kWeightNames, name);
  if (found == kWeightNames.end()) {
    throw UsageError(fmt::format("--weight cannot be '{}'", name),
                     "use wait, latency, samples or cpu");
  }
  return static_cast<StackWeight>(found - kWeightNames.begin());
}

table::StackProfile make_stack_profile(Analysis& analysis, const ReportOptions& options,
                                       const StackOptions& stacks) {
  const access::Profile& profile = analysis.profile();
  if (stacks.weight == StackWeight::kWait && !profile.has_ticks()) {
    throw Error(
        "this recording has no wait, because it has no samples of CPU time beside those of "
        "accesses",
        "leave out --weight to rank by latency, or record again with 'memprof record'");
  }
  table::StackProfile result;
  SortKeys labels;
  for (const SortKey* const key : options.keys) {
    if (key->topic == Topic::kFunction) {
      result.outer_labels = labels.size();
    } else {
      labels.push_back(key);
    }
  }
  if (stacks.with_causes && profile.has_ticks()) {
    labels.push_back(&kCauseKey);
  }
  for (const SortKey* const key : labels) {
    result.labels.push_back(label_for(*key));
  }
  const query::EventTables events = query::event_tables(profile.events(), options.merge_hybrid);
  for (const access::EventTraits& event : events.tables) {
    result.events.push_back(event.name);
  }
  StackSums sums = sum_stacks(analysis, options, labels, events);
  const EventsWithWeight counts = count_events_with_weight(sums, events.tables.size());
  const std::vector<StackWeight> weights = weights_present(profile, counts);
  result.chosen_measure = choose_weight(profile, weights, stacks.weight);
  for (const StackWeight present : weights) {
    result.measures.push_back(measure_of(present, profile));
  }
  const std::uint64_t first_time = std::min(sums.times.first, sums.last_time);
  result.duration_ns = sums.times.last - std::min(first_time, sums.times.last);
  if (const std::uint64_t age = sums.last_time - first_time; stacks.recording_end_ns > age) {
    result.start_ns = *stacks.recording_end_ns - age;
  }
  add_sentences(profile, sums, counts, weights[result.chosen_measure], result);
  std::ranges::move(query::filter_sentences(options.filter), std::back_inserter(result.caveats));

  CodeLocations code = locate_code(analysis, sums.pool->places());
  result.mappings = std::move(code.mappings);
  result.locations = std::move(code.locations);
  const auto rows = std::make_shared<const StackRows>(
      std::move(sums), std::move(code.location_of_place), analysis.names());
  result.stack_count = rows->size();
  result.stack_at = [rows, weights](std::size_t place) { return rows->stack(place, weights); };
  return result;
}

}  // namespace memprof::views
