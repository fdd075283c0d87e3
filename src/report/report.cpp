#include "memprof/report/report.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "commentary.h"
#include "event_reports.h"
#include "field_keys.h"
#include "memprof/report/aggregate.h"
#include "memprof/report/event_tables.h"
#include "ranking.h"
#include "row_table.h"

namespace memprof::report {
namespace {

constexpr std::uint64_t kRowsInText = 50;
constexpr std::uint64_t kRowsInOverview = 12;  // shared among the events
constexpr std::uint64_t kFewestRowsInOverview = 4;
// A probe's overview has one table more, and a few stray loads in most rows of its tail.
constexpr RowLimits kProbeOverviewRows{.most_rows = 4, .least_percent = 1};
// Latency does not show what stores and scans cost, so it also has all with this much CPU time.
constexpr double kNotableCpuShare = 0.05;
constexpr std::size_t kCallPathsShown = 3;

// What a grouping is for. All but the first make up the overview.
enum class View : std::uint8_t { kByKeys, kLevels, kTopCode, kTopData };
constexpr auto kViewTitles =
    std::to_array<std::string_view>({"", "Levels", "Top code", "Top data"});

SortKeys with_address_owner(SortKeys keys) {
  if (std::ranges::count(keys, ValueKind::kVirtualAddress, &SortKey::kind) != 0 &&
      std::ranges::count(keys, Topic::kTaskId, &SortKey::topic) == 0) {
    keys.push_back(&address_owner_key());
  }
  return keys;
}

bool names_heap(const SortKeys& keys, std::span<const Ranking> rankings) {
  for (std::size_t key = 0; key < keys.size(); ++key) {
    if (keys[key]->needs_heap_names() &&
        std::ranges::any_of(rankings, [&](const auto& each) { return each.values[key].exist(); })) {
      return true;
    }
  }
  return false;
}

// The keys that say most of a timer's samples: a field takes debug info, and an object an address.
std::string_view keys_for_timer(Analysis& analysis, const Filter& filter,
                                const EventTables& events) {
  const Grouping grouping{parse_sort_keys("object,field")};
  const Aggregate result = aggregate(analysis, filter, {&grouping, 1}, events.table_of_event);
  const Grouped& grouped = result.groupings.front();
  const auto is_named = [&](std::size_t key) {
    for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
      const auto name =
          static_cast<access::NameId>(grouped.layout.value(grouped.rows.key(row), key));
      if (name != access::kNoName && !analysis.names()[name].is_hint) {
        return true;
      }
    }
    return false;
  };
  if (is_named(0)) {
    return is_named(1) ? "object,field" : "sym,object";
  }
  return is_named(1) ? "sym,field" : "sym,insn";
}

class ReportBuilder {
 public:
  ReportBuilder(Analysis& analysis, const ReportOptions& options)
      : analysis_(analysis),
        options_(options),
        is_overview_(options.keys.empty() && options.for_people),
        events_(event_tables(analysis.profile().events(), options.merge_hybrid)),
        reports_(events_.tables.size()) {}

  EventReports build() {
    const std::vector<View> views = is_overview_
                                        ? std::vector{View::kLevels, View::kTopCode, View::kTopData}
                                        : std::vector{View::kByKeys};
    std::vector<Grouping> wanted;
    std::ranges::transform(views, std::back_inserter(wanted),
                           [&](View view) { return grouping_for(view); });
    const auto typing = TypingCounts::grouping_for(options_.keys);
    if (typing) {
      wanted.push_back(*typing);
    }
    Aggregate result = aggregate(analysis_, options_.filter, wanted, events_.table_of_event);
    const std::vector<std::uint32_t> name_ranks = analysis_.names().ranks();
    for (std::size_t index = 0; index < views.size(); ++index) {
      add_tables(views[index], std::make_shared<const Grouped>(std::move(result.groupings[index])),
                 name_ranks);
    }
    const access::Profile& profile = analysis_.profile();
    if (backend_of(profile) == "timer" &&
        std::ranges::any_of(findings_.unknown_keys, &SortKey::timer_cannot_know)) {
      findings_.keys_to_try = keys_for_timer(analysis_, options_.filter, events_);
    }
    table::Document frame{.fields = report_fields(profile, result),
                          .header = report_header(profile, result, findings_, options_.for_people),
                          .tables_key = "tables",
                          .notes = report_notes(profile, findings_)};
    if (typing) {
      TypingCounts(result.groupings.back(), events_.tables).describe(frame);
    }
    return {std::move(frame), std::move(reports_)};
  }

 private:
  Grouping grouping_for(View view) const {
    const auto has_chains = [](const auto& event) {
      return event.attr.samples(abi::kSampleCallchain);
    };
    const bool callers = options_.callers &&
                         std::ranges::any_of(analysis_.profile().recording().events(), has_chains);
    switch (view) {
      case View::kLevels:
        return {parse_sort_keys("mem")};
      case View::kTopCode:
        return {parse_sort_keys("sym,dso"), callers};
      case View::kTopData:
        return {{&object_with_site_key()}};
      case View::kByKeys:
        break;
    }
    return {options_.keys.empty() ? parse_sort_keys("mem,sym,dso,symbol_daddr,dso_daddr,object")
                                  : with_address_owner(options_.keys),
            callers};
  }

  RowLimits limits(View view) const {
    std::uint64_t usual = options_.for_people && !options_.percent_limit ? kRowsInText : kAllRows;
    if (is_overview_ && !options_.percent_limit) {
      const std::uint64_t share = kRowsInOverview / (2 * std::max<std::size_t>(reports_.size(), 1));
      usual = view == View::kLevels ? kRowsInOverview : std::max(share, kFewestRowsInOverview);
    }
    return {options_.limit.value_or(usual), options_.percent_limit.value_or(0)};
  }

  std::vector<Ranking> rank(View view, const Grouped& grouped,
                            std::span<const std::uint32_t> name_ranks) const {
    if (!is_overview_ || view == View::kLevels || !analysis_.profile().has_bursts() ||
        options_.limit || options_.percent_limit) {
      return rank_rows(grouped, reports_.size(), limits(view), {}, name_ranks);
    }
    const auto ticks = static_cast<std::uint32_t>(
        std::ranges::find_if(events_.tables, &access::EventTraits::is_tick) -
        events_.tables.begin());
    return rank_rows(grouped, reports_.size(), kProbeOverviewRows,
                     rows_heavy_in(grouped, ticks, reports_.size(), kNotableCpuShare), name_ranks);
  }

  void add_tables(View view, const std::shared_ptr<const Grouped>& grouped,
                  std::span<const std::uint32_t> name_ranks) {
    const SortKeys& keys = grouped->layout.keys();
    std::vector<Ranking> rankings = rank(view, *grouped, name_ranks);
    note_unknown_keys(keys, rankings);
    findings_.names_heap |= names_heap(keys, rankings);
    std::vector<std::uint32_t> shown;
    for (const Ranking& ranking : rankings) {
      shown.insert(shown.end(), ranking.rows.begin(), ranking.rows.end());
    }
    const auto tallies = std::make_shared<const RowTallies>(grouped->rows.tallies(shown));
    std::size_t first = 0;
    for (std::size_t event = 0; event < reports_.size(); ++event) {
      Ranking& ranking = rankings[event];
      const std::size_t rows = ranking.rows.size();
      if (reports_[event].title.empty()) {
        describe_event(event, ranking.all);
      }
      // The overview has no use for a table that could only say "unknown".
      if ((!is_overview_ || ranking.values.front().exist()) &&
          (!events_.tables[event].is_tick || shows_ticks(view, keys))) {
        add_table(view, {grouped, std::move(ranking), tallies, first}, reports_[event]);
      }
      first += rows;
    }
  }

  void add_table(View view, RankedRows rows, EventReport& report) {
    RowTable made = row_table(std::move(rows), analysis_.names(),
                              {.for_people = options_.for_people,
                               .call_paths = is_overview_ ? 1 : kCallPathsShown,
                               .of_probe = analysis_.profile().has_bursts(),
                               .of_ticks = report.is_tick});
    made.table.title = report.is_tick && is_overview_
                           ? "Top code by CPU time"
                           : kViewTitles.at(static_cast<std::size_t>(view));
    if (const std::string why = missing_address_sentence(analysis_.profile());
        report.is_tick && made.shows_no_address && !why.empty()) {
      made.table.footer =
          why + " For the data of that code, see probe-accesses, which do have addresses.";
    }
    if (options_.for_people) {
      note_what_needs_explaining(made);
    }
    if (view == View::kLevels) {
      report.levels = std::move(made.table);
    } else {
      report.tables.push_back(std::move(made.table));
    }
  }

  // A program always gets them. People do where they add something to the accesses.
  bool shows_ticks(View view, const SortKeys& keys) const {
    return is_overview_
               ? view == View::kTopCode
               : !options_.for_people || std::ranges::none_of(keys, &SortKey::timer_cannot_know);
  }

  void note_unknown_keys(const SortKeys& keys, std::span<const Ranking> rankings) {
    for (std::size_t key = 0; key < keys.size() && !is_overview_; ++key) {
      if (std::ranges::none_of(
              rankings, [&](const Ranking& ranking) { return ranking.values[key].exist(); })) {
        findings_.unknown_keys.push_back(keys[key]);
      }
    }
  }

  void describe_event(std::size_t table, Totals totals) {
    const access::EventTraits& event = events_.tables[table];
    const std::uint64_t latency = event.is_tick ? 0 : totals.weight;
    findings_.samples += totals.samples;
    findings_.has_latency |= latency != 0;
    reports_[table] = {.title = event_title(event, totals),
                       .samples = totals.samples,
                       .is_tick = event.is_tick,
                       .fields = {{"event", event.name},
                                  {"samples", totals.samples},
                                  {"weight", latency},
                                  {"ldlat", event.ldlat_cycles ? table::Cell(*event.ldlat_cycles)
                                                               : table::Cell()}}};
  }

  void note_what_needs_explaining(const RowTable& made) {
    const table::Table& table = made.table;
    findings_.has_level_split |= made.splits_levels;
    findings_.has_nameless_code |= made.shows_nameless_code;
    findings_.has_streaming |= made.shows_streaming;
    findings_.has_callers |= !table.child_key.empty() && table.row_count != 0;
    // From the end, where the remainder and most thin rows are.
    for (std::size_t place = table.row_count; place > 0; --place) {
      const table::Row row = table.row_at(place - 1);
      findings_.has_remainder |=
          row.remainder_of != 0 && !options_.limit && !options_.percent_limit;
      if (row.thin) {
        findings_.has_thin_rows = true;
        break;
      }
    }
  }

  Analysis& analysis_;
  const ReportOptions& options_;
  bool is_overview_;
  EventTables events_;
  std::vector<EventReport> reports_;
  Findings findings_;
};

}  // namespace

EventReports make_event_reports(Analysis& analysis, const ReportOptions& options) {
  return ReportBuilder(analysis, options).build();
}

table::Document make_report(Analysis& analysis, const ReportOptions& options) {
  EventReports reports = make_event_reports(analysis, options);
  for (EventReport& event : reports.events) {
    if (event.levels) {
      event.tables.insert(event.tables.begin(), std::move(*event.levels));
    }
    if (event.tables.empty() && !event.is_tick) {
      event.tables.emplace_back();  // to carry the title
    }
    for (table::Table& table : event.tables) {
      table.section = std::exchange(event.title, {});
      table.fields = event.fields;
      reports.frame.tables.push_back(std::move(table));
    }
  }
  return std::move(reports.frame);
}

}  // namespace memprof::report
