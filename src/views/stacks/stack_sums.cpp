#include "stacks/stack_sums.h"

#include <array>
#include <utility>

#include "memprof/query/pass.h"

namespace memprof::views {
namespace {

// It only holds a place in the layout: a worker fills that itself.
constexpr SortKey kStackKey{"stack", "", query::ValueKind::kId, query::Needs::kHistory,
                            nullptr, ""};

struct StackWorker {
  const query::KeyLayout* layout;
  const query::EventTables* events;
  StackReader stacks;
  GroupTable rows;
  timeline::Range times = timeline::Range::inverted();
  std::vector<std::uint64_t> packed;

  void add(KeyReader& reader, std::span<access::Access> batch) {
    std::array<std::uint64_t, access::kBatchSize> all_values{};
    const auto values = std::span(all_values).first(batch.size());
    const std::size_t labels = layout->keys().size() - 1;
    packed.assign(batch.size() * layout->words(), 0);
    for (std::size_t label = 0; label < labels; ++label) {
      layout->keys()[label]->extract(reader, batch, values);
      layout->pack(label, values, packed);
    }
    for (std::size_t index = 0; index < batch.size(); ++index) {
      access::Access& access = batch[index];
      packed[index * layout->words()] |= events->table_of_event[access.event];
      values[index] = stacks.stack_of(reader.resolver(), access);
      access.weight = access.scaled_latency();
      times.widen_to({access.time, access.time});
    }
    layout->pack(labels, values, packed);
    rows.add(packed, batch, {});
  }
};

}  // namespace

std::uint64_t StackSums::value_of(std::uint32_t row, StackWeight weight) const {
  const access::WaitSum* const ticks = rows.wait(row);
  switch (weight) {
    case StackWeight::kSamples:
      return query::holds_accesses(tables, table_of(row)) ? rows.totals(row).samples : 0;
    case StackWeight::kLatency:
      return rows.totals(row).weight;
    case StackWeight::kCpuTime:
      return ticks != nullptr ? ticks->cpu_ns : 0;
    case StackWeight::kWait:
      break;
  }
  return ticks != nullptr ? ticks->wait_ns : 0;
}

StackSums sum_stacks(Analysis& analysis, const ReportOptions& options, const SortKeys& labels,
                     const query::EventTables& events) {
  SortKeys keys = labels;
  keys.push_back(&kStackKey);
  const query::KeyLayout layout(keys);
  auto pool = std::make_unique<StackPool>();
  auto pass = query::run_pass(analysis, options.filter, query::Needs::kHistory, [&] {
    return StackWorker{&layout, &events, StackReader(*pool, options.callers),
                       GroupTable(layout.words(), /*sums_waits=*/true)};
  });
  StackWorker& all = pass.workers.front();
  for (StackWorker& worker : std::span(pass.workers).subspan(1)) {
    all.rows.merge(std::move(worker.rows));
    all.times.widen_to(worker.times);
  }
  return {labels,    layout,      std::move(all.rows), events.tables, std::move(pool),
          all.times, pass.counts, pass.filtered,       pass.last_time};
}

}  // namespace memprof::views
