#include "costs.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "memprof/base/memo.h"
#include "memprof/report/command_run.h"
#include "memprof/report/sample_pass.h"

namespace memprof::diff {
namespace {

using Key = std::vector<std::uint64_t>;

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    std::uint64_t hash = 0;
    for (const std::uint64_t word : key) {
      hash = mix(hash ^ word) ^ (hash >> 32);
    }
    return hash ^ (hash >> 29);
  }
};

using Sums = std::unordered_map<Key, Estimate, KeyHash>;

// One worker's sums by the values of the keys. A burst's samples may go to different workers, so
// where they count, their time and thread end the key until all are merged.
struct RowSummer {
  const report::SortKeys& keys;
  const Pricing& pricing;
  std::vector<std::array<std::uint64_t, access::kBatchSize>> columns{keys.size()};
  Key key;
  Sums sums;

  void add(report::KeyReader& reader, access::Batch batch) {
    for (std::size_t column = 0; column < keys.size(); ++column) {
      keys[column]->extract(reader, batch, columns[column]);
    }
    for (std::size_t index = 0; index < batch.size(); ++index) {
      if (const std::uint64_t price = pricing.price(batch[index]); price != 0) {
        key.clear();
        for (const auto& column : columns) {
          key.push_back(column[index]);
        }
        if (pricing.prices_bursts()) {
          key.insert(key.end(), {batch[index].time, batch[index].tid});
        }
        sums[key].add_draw(price);
      }
    }
  }
};

// Makes one draw of what each burst gave to the first `words` of the key.
Sums by_whole_bursts(const Sums& sums, std::size_t words) {
  Sums bursts;
  for (const auto& [key, estimate] : sums) {
    Key shorter = key;
    shorter.erase(shorter.begin() + static_cast<std::ptrdiff_t>(words), shorter.end() - 2);
    bursts[shorter].sum += estimate.sum;
  }
  Sums rows;
  for (const auto& [key, estimate] : bursts) {
    rows[Key(key.begin(), key.end() - 2)].add_draw(estimate.sum);
  }
  return rows;
}

void add_rows(report::Analysis& analysis, Unit unit, const Options& options, Costs& costs) {
  const Pricing pricing(analysis, unit, options.keys);
  auto pass = report::run_pass(analysis, options.filter,
                               std::ranges::max(options.keys, {}, &report::SortKey::needs)->needs,
                               [&] { return RowSummer{options.keys, pricing}; });
  Sums sums = std::move(pass.workers.front().sums);
  for (const RowSummer& worker : std::span(pass.workers).subspan(1)) {
    for (const auto& [key, estimate] : worker.sums) {
      sums[key].add(estimate);
    }
  }
  if (pricing.prices_bursts()) {
    costs.total = by_whole_bursts(sums, 0)[{}];
    sums = by_whole_bursts(sums, options.keys.size());
  }
  for (const auto& [key, estimate] : sums) {
    Cost& row = costs.rows.emplace_back(Cost{.estimate = estimate});
    for (std::size_t column = 0; column < key.size(); ++column) {
      row.name.push_back(options.keys[column]->cell(key[column], analysis.names()));
    }
    costs.total.add(pricing.prices_bursts() ? Estimate() : estimate);
  }
  const std::uint64_t kept = pass.counts.sample_records + pass.counts.spe_records;
  costs.lost_share = static_cast<double>(analysis.profile().history().losses.samples()) /
                     static_cast<double>(std::max<std::uint64_t>(kept, 1));
  costs.lost_share = std::max(
      costs.lost_share, report::unticked_ratio(analysis.profile().history().notes.counts.command));
  costs.shares_out_ticks = pricing.prices_bursts();
  costs.events_left_out = pricing.events_left_out();
}

struct LineSummer {
  c2c::ContendedLines lines;
  const Pricing& pricing;
  std::vector<Estimate> sums;

  void add(report::KeyReader& /*reader*/, access::Batch batch) {
    for (const access::Access& access : batch) {
      if (const auto line = lines.find(access)) {
        sums[*line].add_draw(pricing.price(access));
      }
    }
  }
};

void add_lines(report::Analysis& analysis, Unit unit, const Options& options, Costs& costs) {
  const c2c::Contention contention = c2c::find_contention(analysis, {.filter = options.filter});
  costs.why_no_lines = contention.cannot_judge;
  if (contention.lines.empty()) {
    return;
  }
  const Pricing pricing(analysis, unit, {});
  const auto pass = report::run_pass(analysis, options.filter, report::Needs::kHistory, [&] {
    return LineSummer{
        {analysis, contention}, pricing, std::vector<Estimate>(contention.lines.size())};
  });
  const auto by_object = [&](c2c::Doubt doubt) {
    std::map<std::string, Cost> sums;
    for (std::size_t index = 0; index < contention.lines.size(); ++index) {
      const c2c::Line& line = contention.lines[index];
      if (line.doubt != doubt) {
        continue;
      }
      Cost& cost = sums[line.name.text];
      cost.name = {line.name.is_hint ? table::Cell(table::Unnamed{line.name.text})
                                     : line.name.text};
      cost.sharing =
          cost.sharing.value_or(line.verdict) == line.verdict ? line.verdict : c2c::Verdict::kMixed;
      for (const LineSummer& worker : pass.workers) {
        cost.estimate.add(worker.sums[index]);
      }
    }
    std::vector<Cost> lines;
    std::ranges::move(sums | std::views::values, std::back_inserter(lines));
    return lines;
  };
  costs.lines = by_object(c2c::Doubt::kNone);
  costs.lines_on_one_cpu = by_object(c2c::Doubt::kOneCpu);
}

}  // namespace

Costs costs_of(report::Analysis& analysis, Unit unit, const Options& options) {
  Costs costs;
  add_rows(analysis, unit, options, costs);
  add_lines(analysis, unit, options, costs);
  return costs;
}

}  // namespace memprof::diff
