#include "costs.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "matching.h"
#include "memprof/caveats/provenance.h"
#include "memprof/query/aggregate.h"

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
      (key.topic == query::Topic::kOther && key.name != "op" && !key.names_line());
  return is_always_own ? Inferred::kNone : inferred_addresses(profile);
}

bool is_inferred(const access::Access& access, Inferred inferred) {
  return inferred != Inferred::kNone && access.cpu_ns != 0 && access.is_on_access() &&
         (inferred == Inferred::kOnAnyAccess || access.own_address() == 0);
}

const query::SortKey& function_key() { return query::sort_key("sym"); }

// The last key of both groupings. Its upper half is the contended line, and its lower half is the
// function of an inferred tick. Each is zero for none, and otherwise one more.
constexpr query::SortKey kLineAndFunction{.kind = query::ValueKind::kNumber,
                                          .needs = query::Needs::kHistory};

query::Grouping::Extract line_and_function(c2c::LineLookup line_of, Inferred inferred) {
  return [line_of = std::move(line_of), inferred](query::KeyReader& reader, access::Batch batch,
                                                  query::Values out) {
    const auto functions = inferred != Inferred::kNone ? reader.values(function_key(), batch) : out;
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const auto line = line_of ? line_of(batch[index]) : std::nullopt;
      out[index] = (line ? *line + 1 : 0) << 32 |
                   (is_inferred(batch[index], inferred) ? functions[index] + 1 : 0);
    }
  };
}

// The rows and the search for contention share their passes. One more sums the lines that it finds.
class CostReader {
 public:
  CostReader(query::Query& query, const query::SortKeys& keys) : query_(query), keys_(keys) {}

  RecordingCosts read(CostUnit unit, bool may_lack_latency) {
    costs_.unit = unit;
    group_rows(may_lack_latency && unit == CostUnit::kCycles);
    c2c::find_contention(query_, {}, [this](c2c::Contention found) {
      contention_ = std::move(found);
      group_lines();
    });
    query_.run();
    const access::History& history = query_.profile().history();
    costs_.measure = query_.profile().measure();
    costs_.has_ticks = query_.profile().has_ticks();
    costs_.has_samples = costs_.total.estimate.sum != 0;
    costs_.lost_share =
        std::max(static_cast<double>(history.losses.samples()) /
                     static_cast<double>(std::max<std::uint64_t>(query_.counts().taken(), 1)),
                 caveats::unticked_ratio(history.notes.counts.command));
    costs_.events_left_out = AmountRule(query_.profile(), costs_.unit).events_left_out();
    return std::move(costs_);
  }

 private:
  // By the values of the keys, and then the line.
  using CostsByValues = std::map<std::vector<std::uint64_t>, RowCost>;

  void group(const query::SortKeys& keys, Inferred inferred, bool by_line,
             std::function<void(CostsByValues costs, RowCost total)> then) {
    const AmountRule amounts(query_.profile(), costs_.unit);
    query::Grouping grouping{
        .keys = keys,
        .with_squares = true,
        .keeps =
            [amounts](const access::Access& access) {
              return amounts.of(access) != 0 || access.cause != access::Cause::kNone;
            },
        .amount_of = [amounts](const access::Access& access) { return amounts.of(access); },
        .make_last_extract =
            [this, inferred, by_line] {
              return line_and_function(
                  by_line ? c2c::make_line_lookup(query_.analysis(), contention_) : nullptr,
                  inferred);
            }};
    grouping.keys.push_back(&kLineAndFunction);
    query::group(query_, std::move(grouping),
                 [this, then = std::move(then)](const query::Grouped& grouped) {
                   CostsByValues costs;
                   RowCost total;
                   for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
                     const auto [values, part] = part_at(grouped, row);
                     costs[values].add(part);
                     total.add(part);
                   }
                   then(std::move(costs), std::move(total));
                 });
  }

  CostsByValues::value_type part_at(const query::Grouped& grouped, std::uint32_t row) const {
    const query::SortKeys& keys = grouped.layout.keys();
    const access::NamePool& names = query_.analysis().names();
    std::vector<std::uint64_t> values(keys.size());
    for (std::size_t key = 0; key < keys.size(); ++key) {
      values[key] = grouped.layout.value(grouped.rows.key(row), key);
    }
    const access::WaitSum* const wait = grouped.rows.wait(row);
    RowCost part{.estimate = {grouped.rows.amount(row), grouped.rows.squares(row)},
                 .wait_ns = wait != nullptr ? wait->wait_ns : 0};
    if (const std::uint64_t function = values.back() & UINT32_MAX; function != 0) {
      FunctionKey code;
      for (std::size_t key = 0; key + 1 < keys.size(); ++key) {
        if (inferred_under(*keys[key], query_.profile()) == Inferred::kNone) {
          code.push_back(cell_text(keys[key]->cell(values[key], names)));
        }
      }
      code.push_back(cell_text(function_key().cell(function - 1, names)));
      part.inferred[code] = part.estimate;
    }
    values.back() >>= 32;
    return {std::move(values), std::move(part)};
  }

  void group_rows(bool may_lack_latency) {
    Inferred inferred = Inferred::kNone;
    if (costs_.unit == CostUnit::kNanoseconds) {
      for (const query::SortKey* const key : keys_) {
        inferred = std::max(inferred, inferred_under(*key, query_.profile()));
      }
    }
    group(keys_, inferred, false, [this, may_lack_latency](CostsByValues costs, RowCost total) {
      if (may_lack_latency && total.estimate.sum == 0 && !filter_hides_latency()) {
        costs_.unit = CostUnit::kEvents;
        group_rows(false);
        return;
      }
      for (auto& [values, cost] : costs) {
        RowCost& row = costs_.rows.emplace_back(std::move(cost));
        for (std::size_t key = 0; key < keys_.size(); ++key) {
          row.name.push_back(keys_[key]->cell(values[key], query_.analysis().names()));
        }
      }
      costs_.total = std::move(total);
    });
  }

  // The unit is the recording's, whichever samples are chosen.
  bool filter_hides_latency() const {
    bool found = false;
    if (query_.counts().filtered != 0) {
      query::Query unfiltered(query_.analysis(), {});
      query::group(unfiltered, {}, [&](const query::Grouped& all) {
        found = all.rows.size() != 0 && all.rows.totals(0).weight != 0;
      });
      unfiltered.run();
    }
    return found;
  }

  void group_lines() {
    costs_.why_no_lines = contention_.cannot_judge;
    const Inferred inferred = inferred_addresses(query_.profile());
    // With no lines here, the other side's are still judged by the time of their code.
    if (contention_.lines.empty() && inferred == Inferred::kNone) {
      return;
    }
    group({}, inferred, true, [this](CostsByValues costs, RowCost total) {
      costs_.without_address = std::move(total.inferred);
      costs_.lines = by_object(costs, c2c::Doubt::kNone);
      costs_.lines_on_one_cpu = by_object(costs, c2c::Doubt::kOneCpu);
    });
  }

  std::vector<RowCost> by_object(CostsByValues& costs, c2c::Doubt doubt) const {
    std::map<std::string, RowCost> sums;
    for (std::size_t index = 0; index < contention_.lines.size(); ++index) {
      const c2c::SharedLine& line = contention_.lines[index];
      if (line.doubt != doubt) {
        continue;
      }
      RowCost& cost = sums[line.name.text];
      cost.name = {line.name.is_hint ? table::Cell(table::Unnamed{line.name.text})
                                     : line.name.text};
      cost.sharing =
          cost.sharing.value_or(line.verdict) == line.verdict ? line.verdict : c2c::Sharing::kMixed;
      cost.add(costs[{index + 1}]);
    }
    std::vector<RowCost> lines;
    std::ranges::move(sums | std::views::values, std::back_inserter(lines));
    return lines;
  }

  query::Query& query_;
  const query::SortKeys& keys_;
  c2c::Contention contention_;
  RecordingCosts costs_;
};

// Zero if it is not known, or the samples were meant to leave out user code.
std::uint64_t accounted_ns(const Side& side) {
  const perfdata::CommandRun& run = side.notes().counts.command;
  const bool skips_user_code = std::ranges::any_of(
      side.recording().events(),
      [](const perfdata::Event& event) -> bool { return event.attr.exclude_user; });
  return !run.user_ns || skips_user_code ? 0 : *run.user_ns + run.system_ns;
}

void raise_total(RecordingCosts& costs, std::uint64_t total_ns, const query::SortKeys& keys) {
  SampledSum& total = costs.total.estimate;
  const query::Wide period_ns = total.sum_of_squares / std::max<std::uint64_t>(total.sum, 1);
  if (total.sum >= total_ns) {
    // The account lacks descendants that nobody waited for, which only the samples show.
    total.sum_of_squares = (total.sum - total_ns) * period_ns;
    return;
  }
  const std::uint64_t rest_ns = total_ns - total.sum;
  RowCost& rest = costs.rows.emplace_back(RowCost{.estimate = {rest_ns, rest_ns * period_ns}});
  for (const query::SortKey* const key : keys) {
    const std::string name = "[not sampled]";
    rest.name.push_back(key->kind == query::ValueKind::kName ? table::Cell(name)
                                                             : table::Unnamed{name});
  }
  total = {.sum = total_ns};
  costs.total_is_exact = true;
}

}  // namespace

void add_unsampled_time(Side& before, Side& after, const query::SortKeys& keys,
                        const query::Filter& filter) {
  if (before.costs.unit == CostUnit::kNanoseconds && !filter.sentence() &&
      accounted_ns(before) != 0 && accounted_ns(after) != 0) {
    raise_total(before.costs, accounted_ns(before), keys);
    raise_total(after.costs, accounted_ns(after), keys);
  }
}

bool is_about_levels(const query::SortKey* key) {
  return key->topic == query::Topic::kLevel || key->topic == query::Topic::kMeasurement;
}

RecordingCosts costs_of(query::Query& query, const query::SortKeys& keys, CostUnit unit,
                        bool may_lack_latency) {
  return CostReader(query, keys).read(unit, may_lack_latency);
}

}  // namespace memprof::diff
