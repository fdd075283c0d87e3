#include "costs.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "matching.h"
#include "memprof/base/memo.h"
#include "memprof/caveats/command_run.h"
#include "memprof/query/pass.h"

namespace memprof::diff {
namespace {

// Which ticks have their row from the wait model. Each takes in the one before.
enum class Inferred : std::uint8_t { kNone, kWithoutAddress, kOnAnyAccess };

// Only timed levels have thresholds. A tick that they call waiting borrows an address, an
// instruction and a direction, where it has none of its own.
Inferred inferred_addresses(const access::Profile& profile) {
  return profile.has_bursts() ? Inferred::kWithoutAddress : Inferred::kNone;
}

Inferred inferred_under(const query::SortKey& key, const access::Profile& profile) {
  if (is_about_levels(&key)) {
    return profile.has_levels() ? Inferred::kOnAnyAccess : Inferred::kNone;
  }
  const bool is_always_own =
      key.topic == query::Topic::kFunction || key.topic == query::Topic::kTaskId ||
      (key.topic == query::Topic::kOther && key.name != "op" && key.name != "srcline");
  return is_always_own ? Inferred::kNone : inferred_addresses(profile);
}

bool is_inferred(const access::Access& access, Inferred inferred) {
  return inferred != Inferred::kNone && access.cpu_ns != 0 && access.is_on_access() &&
         (inferred == Inferred::kOnAnyAccess || access.own_address() == 0);
}

// The values of the keys, then the contended line, and then the function if the tick is inferred.
// The last two are zero for none, and otherwise one more.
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

struct Sum {
  Estimate estimate;
  std::uint64_t wait_ns = 0;
};

using Sums = std::unordered_map<Key, Sum, KeyHash>;

// What one pass sums.
struct Grouping {
  const Amounts& amounts;
  query::SortKeys keys;
  const c2c::Contention* contention = nullptr;
  Inferred inferred = Inferred::kNone;
  const query::SortKey* function = query::parse_sort_keys("sym").front();
};

// One worker's sums.
struct Summer {
  using Column = std::array<std::uint64_t, access::kBatchSize>;

  const Grouping& grouping;
  c2c::LineLookup lines;
  std::vector<Column> columns{grouping.keys.size()};
  Column functions{};
  Key key;
  Sums sums;

  void add(query::KeyReader& reader, std::span<access::Access> batch) {
    const auto rest = std::ranges::remove_if(batch, [&](const access::Access& access) {
      return grouping.amounts.of(access) == 0 && access.cause == access::Cause::kNone;
    });
    batch = batch.first(batch.size() - rest.size());
    for (std::size_t column = 0; column < columns.size(); ++column) {
      grouping.keys[column]->extract(reader, batch, columns[column]);
    }
    if (grouping.inferred != Inferred::kNone) {
      grouping.function->extract(reader, batch, functions);
    }
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const access::Access& access = batch[index];
      key.clear();
      for (const Column& column : columns) {
        key.push_back(column[index]);
      }
      const auto line = lines ? lines(access) : std::nullopt;
      key.push_back(line ? *line + 1 : 0);
      key.push_back(is_inferred(access, grouping.inferred) ? functions[index] + 1 : 0);
      Sum& sum = sums[key];
      sum.estimate.add_draw(grouping.amounts.of(access));
      sum.wait_ns += access.cause != access::Cause::kNone ? access.amount : 0;
    }
  }
};

struct Groups {
  std::unordered_map<Key, Cost, KeyHash> costs;  // by Key less its function
  Cost total;
  access::SampleCounts counts;
};

Code code_of(const Key& key, const Grouping& grouping, query::Analysis& analysis) {
  Code code;
  for (std::size_t column = 0; column < grouping.keys.size(); ++column) {
    if (inferred_under(*grouping.keys[column], analysis.profile()) == Inferred::kNone) {
      code.push_back(cell_text(grouping.keys[column]->cell(key[column], analysis.names())));
    }
  }
  code.push_back(cell_text(grouping.function->cell(key.back() - 1, analysis.names())));
  return code;
}

Groups sum_groups(query::Analysis& analysis, const query::Filter& filter,
                  const Grouping& grouping) {
  query::Needs needs =
      grouping.inferred != Inferred::kNone ? grouping.function->needs : query::Needs::kNothing;
  for (const query::SortKey* const key : grouping.keys) {
    needs = std::max(needs, key->needs);
  }
  const auto pass = query::run_pass(analysis, filter, needs, [&] {
    Summer summer{grouping};
    if (grouping.contention != nullptr) {
      summer.lines = c2c::make_line_lookup(analysis, *grouping.contention);
    }
    return summer;
  });
  Groups groups{.counts = pass.counts};
  for (const Summer& worker : pass.workers) {
    for (const auto& [key, sum] : worker.sums) {
      Cost part{.estimate = sum.estimate, .wait_ns = sum.wait_ns};
      if (key.back() != 0) {
        part.inferred[code_of(key, grouping, analysis)] = sum.estimate;
      }
      groups.costs[Key(key.begin(), key.end() - 1)].add(part);
      groups.total.add(part);
    }
  }
  return groups;
}

void add_rows(query::Analysis& analysis, Unit unit, const Options& options, Costs& costs) {
  const access::Profile& profile = analysis.profile();
  const Amounts amounts(profile, unit);
  Grouping grouping{amounts, options.keys};
  if (unit == Unit::kNanoseconds) {
    for (const query::SortKey* const key : options.keys) {
      grouping.inferred = std::max(grouping.inferred, inferred_under(*key, profile));
    }
  }
  Groups groups = sum_groups(analysis, options.filter, grouping);
  for (auto& [key, cost] : groups.costs) {
    Cost& row = costs.rows.emplace_back(std::move(cost));
    for (std::size_t column = 0; column < options.keys.size(); ++column) {
      row.name.push_back(options.keys[column]->cell(key[column], analysis.names()));
    }
  }
  costs.total = std::move(groups.total);
  const std::uint64_t kept = groups.counts.sample_records + groups.counts.spe_records;
  costs.lost_share = std::max(static_cast<double>(profile.history().losses.samples()) /
                                  static_cast<double>(std::max<std::uint64_t>(kept, 1)),
                              caveats::unticked_ratio(profile.history().notes.counts.command));
  costs.events_left_out = amounts.events_left_out();
}

void add_lines(query::Analysis& analysis, Unit unit, const Options& options, Costs& costs) {
  query::Query query(analysis, options.filter);
  c2c::Contention contention;
  c2c::find_contention(query, {}, [&](c2c::Contention found) { contention = std::move(found); });
  query.run();
  costs.why_no_lines = contention.cannot_judge;
  const Amounts amounts(analysis.profile(), unit);
  const Grouping grouping{amounts, {}, &contention, inferred_addresses(analysis.profile())};
  // With no lines here, the other side's are still judged by the time of their code.
  if (contention.lines.empty() && grouping.inferred == Inferred::kNone) {
    return;
  }
  Groups groups = sum_groups(analysis, options.filter, grouping);
  costs.without_address = std::move(groups.total.inferred);
  const auto by_object = [&](c2c::Doubt doubt) {
    std::map<std::string, Cost> sums;
    for (std::size_t index = 0; index < contention.lines.size(); ++index) {
      const c2c::SharedLine& line = contention.lines[index];
      if (line.doubt != doubt) {
        continue;
      }
      Cost& cost = sums[line.name.text];
      cost.name = {line.name.is_hint ? table::Cell(table::Unnamed{line.name.text})
                                     : line.name.text};
      cost.sharing =
          cost.sharing.value_or(line.verdict) == line.verdict ? line.verdict : c2c::Sharing::kMixed;
      cost.add(groups.costs[{index + 1}]);
    }
    std::vector<Cost> lines;
    std::ranges::move(sums | std::views::values, std::back_inserter(lines));
    return lines;
  };
  costs.lines = by_object(c2c::Doubt::kNone);
  costs.lines_on_one_cpu = by_object(c2c::Doubt::kOneCpu);
}

}  // namespace

bool is_about_levels(const query::SortKey* key) {
  return key->topic == query::Topic::kLevel || key->topic == query::Topic::kMeasurement;
}

Costs costs_of(query::Analysis& analysis, Unit unit, const Options& options) {
  Costs costs;
  add_rows(analysis, unit, options, costs);
  add_lines(analysis, unit, options, costs);
  return costs;
}

}  // namespace memprof::diff
