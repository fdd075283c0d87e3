#include "tables/event_reports.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "memprof/caveats/heap.h"
#include "memprof/query/field_keys.h"
#include "tables/overview.h"
#include "tables/row_table.h"
#include "tables/wait_table.h"
#include "words/verdict.h"

namespace memprof::views {
namespace {

constexpr std::uint64_t kRowsInText = 50;
constexpr std::uint64_t kRowsInOverview = 12;
constexpr std::uint64_t kFunctionsByCpuTime = 5;
constexpr double kLeastPercentShown = 1;
constexpr std::size_t kCallPathsShown = 3;

// What a grouping is for. All but the first make up an overview.
enum class View : std::uint8_t { kByKeys, kLevels, kTopCode, kTopData };
constexpr auto kViewTitles =
    std::to_array<std::string_view>({"", "Levels", "Top code", "Top data"});
constexpr auto kWaitTitles =
    std::to_array<std::string_view>({"", "Wait by level", "Wait by function", "Wait by object"});

SortKeys with_address_owner(SortKeys keys) {
  if (std::ranges::count(keys, query::ValueKind::kVirtualAddress, &SortKey::kind) != 0 &&
      std::ranges::count(keys, Topic::kTaskId, &SortKey::topic) == 0) {
    keys.push_back(&query::address_owner_key());
  }
  return keys;
}

// Loads say more than stores, and samples with a latency more than those without.
std::size_t main_event_of(const query::EventTables& events, std::span<const Ranking> rankings) {
  const auto merit = [&](std::size_t table) {
    const RowSums& all = rankings[table].all;
    const bool is_stores = events.tables[table].direction == abi::AccessTypes::kStores;
    return std::tuple(all.samples != 0, !is_stores, all.amount);
  };
  std::size_t best = 0;
  for (std::size_t table = 1; table < rankings.size(); ++table) {
    best = merit(table) > merit(best) ? table : best;
  }
  return best;
}

class ReportBuilder {
 public:
  ReportBuilder(Analysis& analysis, const ReportOptions& options)
      : analysis_(analysis),
        profile_(analysis.profile()),
        options_(options),
        is_overview_(options.keys.empty() && options.for_people),
        events_(query::event_tables(profile_.events(), options.merge_hybrid)),
        findings_(reports_.findings) {
    reports_.events.resize(events_.tables.size());
  }

  EventReports build() {
    const std::vector<View> views = views_wanted();
    std::vector<query::Grouping> wanted;
    std::ranges::transform(views, std::back_inserter(wanted),
                           [&](View view) { return grouping_for(view); });
    const bool has_wait_overview = is_overview_ && profile_.has_ticks();
    if (has_wait_overview) {
      wanted.insert(wanted.end(), {overview_functions(has_callers()), overview_details()});
    }
    const auto typing = query::TypingCounts::grouping_for(options_.keys);
    if (typing) {
      wanted.push_back(*typing);
    }
    query::Aggregate result = query::aggregate(analysis_, options_.filter, wanted, events_);
    name_ranks_ = analysis_.names().ranks();
    for (std::size_t index = 0; index < views.size(); ++index) {
      add_tables(views[index], std::make_shared<const Grouped>(std::move(result.groupings[index])));
    }
    if (has_wait_overview) {
      add_overview(result.groupings[views.size()], result.groupings[views.size() + 1]);
    }
    conclude(result);
    if (typing) {
      add_typing(query::TypingCounts(result.groupings.back(), events_.tables));
    }
    fill_header();
    return std::move(reports_);
  }

 private:
  std::vector<View> views_wanted() const {
    if (!is_overview_) {
      return {View::kByKeys};
    }
    return options_.verbose || !profile_.has_ticks()
               ? std::vector{View::kLevels, View::kTopCode, View::kTopData}
               : std::vector<View>();
  }

  bool has_callers() const {
    const auto has_chains = [](const auto& event) {
      return event.attr.samples(abi::kSampleCallchain);
    };
    return options_.callers && std::ranges::any_of(profile_.recording().events(), has_chains);
  }

  query::Grouping grouping_for(View view) const {
    const bool names_idle_ticks = options_.for_people && profile_.has_ticks();
    switch (view) {
      case View::kLevels:
        return {.keys = query::parse_sort_keys("mem"), .names_idle_ticks = names_idle_ticks};
      case View::kTopCode:
        return {query::parse_sort_keys("sym,dso"), has_callers()};
      case View::kTopData:
        return {{&query::object_with_site_key()}};
      case View::kByKeys:
        break;
    }
    return {.keys = options_.keys.empty()
                        ? query::parse_sort_keys("mem,sym,dso,symbol_daddr,dso_daddr,object")
                        : with_address_owner(options_.keys),
            .with_callers = has_callers(),
            .names_idle_ticks = names_idle_ticks};
  }

  query::RowLimits limits() const {
    const std::uint64_t in_text = is_overview_ ? kRowsInOverview : kRowsInText;
    const std::uint64_t usual =
        options_.for_people && !options_.percent_limit ? in_text : query::kAllRows;
    return {options_.limit.value_or(usual), options_.percent_limit.value_or(0)};
  }
  bool has_usual_limits() const { return !options_.limit && !options_.percent_limit; }
  std::size_t call_paths() const { return is_overview_ ? 1 : kCallPathsShown; }

  void add_tables(View view, const std::shared_ptr<const Grouped>& grouped) {
    std::vector<Ranking> rankings =
        query::rank_by_event(*grouped, events_.tables.size(), limits(), name_ranks_);
    const bool is_first = view == View::kByKeys || view == View::kLevels;
    for (std::size_t event = 0; is_first && event < rankings.size(); ++event) {
      describe_event(event, rankings[event].all);
    }
    if (view == View::kLevels && !profile_.has_ticks() && !rankings.empty()) {
      reports_.main_event = main_event_of(events_, rankings);
      reports_.verdict =
          latency_verdict(*grouped, rankings[reports_.main_event], analysis_.names());
    }
    findings_.note_keys(grouped->layout.keys(), events_.tables, rankings, analysis_.names());
    if (is_overview_) {
      findings_.unknown_keys.clear();  // nobody asked for them
    }
    if (profile_.has_ticks()) {
      add_wait_table(view, grouped);
    }
    if (!options_.for_people || options_.verbose || !findings_.wait_has_a_table()) {
      add_event_tables(view, grouped, std::move(rankings));
    }
  }

  void add_wait_table(View view, const std::shared_ptr<const Grouped>& grouped) {
    // A few stray accesses would fill the table, and their names would take the others' room.
    query::RowLimits shown = limits();
    if (options_.for_people && has_usual_limits() &&
        std::ranges::none_of(grouped->layout.keys(), &SortKey::timer_cannot_know)) {
      shown.least_percent_without_ticks = kLeastPercentShown;
    }
    Ranking ranking = query::rank_by_wait(
        *grouped, events_.tables,
        options_.for_people ? query::WaitOrder::kWaitAndSamples : query::WaitOrder::kWait, shown,
        name_ranks_);
    findings_.note_wait(ranking.all.wait);
    findings_.explains_wait = options_.verbose;
    if (options_.for_people && !findings_.wait_has_a_table()) {
      return;
    }
    if (is_overview_ &&
        (!ranking.values.front().exist() || (view == View::kLevels && !profile_.has_levels()))) {
      return;
    }
    note_rows(*grouped, ranking);
    table::Table table = wait_table(grouped, events_.tables, std::move(ranking), analysis_.names(),
                                    {profile_.measure(), options_.for_people, call_paths()});
    const auto index = static_cast<std::size_t>(view);
    table.title = kWaitTitles.at(index);
    WaitTables& waits = reports_.waits;
    *std::array{&waits.by_keys, &waits.by_level, &waits.by_function, &waits.by_object}.at(index) =
        std::move(table);
  }

  void add_overview(const Grouped& functions, const Grouped& details) {
    const auto rank = [&](query::WaitOrder order, std::uint64_t most_rows) {
      return query::rank_by_wait(
          functions, events_.tables, order,
          has_usual_limits() ? query::RowLimits{most_rows, kLeastPercentShown} : limits(),
          name_ranks_);
    };
    Ranking ranking = rank(query::WaitOrder::kWait, kRowsInOverview);
    findings_.note_wait(ranking.all.wait);
    const bool by_cpu_time =
        findings_.wait.wait_ns == 0 || judge_wait(findings_.wait) == WaitVerdict::kNotMemory;
    if (by_cpu_time) {
      ranking = rank(query::WaitOrder::kCpuTime, kFunctionsByCpuTime);
    }
    note_rows(functions, ranking);
    Overview overview = make_overview(functions, details, events_.tables, ranking,
                                      analysis_.names(), profile_.measure(), by_cpu_time);
    findings_.names_heap |= overview.shows_unnamed_heap;
    if (overview.table.row_count != 0) {
      reports_.waits.overview = std::move(overview.table);
    }
  }

  void add_event_tables(View view, const std::shared_ptr<const Grouped>& grouped,
                        std::vector<Ranking> rankings) {
    std::vector<std::uint32_t> shown;
    for (const Ranking& ranking : rankings) {
      shown.insert(shown.end(), ranking.rows.begin(), ranking.rows.end());
    }
    const auto histograms =
        std::make_shared<const query::RowHistograms>(grouped->rows.histograms(shown));
    std::size_t first = 0;
    for (std::size_t event = 0; event < rankings.size(); ++event) {
      Ranking& ranking = rankings[event];
      const std::size_t start = std::exchange(first, first + ranking.rows.size());
      EventReport& report = reports_.events[event];
      // An overview has no use for a table that could only say "unknown".
      if ((is_overview_ && !ranking.values.front().exist()) ||
          (report.is_tick && options_.for_people)) {
        continue;
      }
      note_rows(*grouped, ranking);
      findings_.has_latency |= ranking.all.weight != 0;
      RowTable made = row_table({grouped, std::move(ranking), histograms, start}, analysis_.names(),
                                {.for_people = options_.for_people,
                                 .call_paths = call_paths(),
                                 .has_bursts = profile_.has_bursts(),
                                 .has_ticks = profile_.has_ticks(),
                                 .of_ticks = report.is_tick});
      made.table.title = kViewTitles.at(static_cast<std::size_t>(view));
      if (options_.for_people) {
        findings_.note_latency_table(made);
      }
      if (view == View::kLevels) {
        report.levels = std::move(made.table);
      } else {
        report.tables.push_back(std::move(made.table));
      }
    }
  }

  void describe_event(std::size_t table, const RowSums& totals) {
    const access::EventTraits& event = events_.tables[table];
    reports_.events[table] = {
        .title = event_title(event, totals),
        .samples = totals.samples,
        .is_tick = event.is_tick,
        .fields = {
            {"event", event.name},
            {"samples", totals.samples},
            {"weight", totals.weight},
            {"ldlat", event.ldlat_cycles ? table::Cell(*event.ldlat_cycles) : table::Cell()}}};
  }

  void note_rows(const Grouped& grouped, const Ranking& ranking) {
    findings_.note_rows(grouped, ranking, analysis_.names());
    findings_.has_remainder |= ranking.rows_in_remainder != 0 && has_usual_limits();
  }

  void conclude(const query::Aggregate& result) {
    const access::SampleCounts& counts = result.counts;
    findings_.samples = counts.sample_records + counts.spe_records - counts.not_memory -
                        counts.unknown_event - result.filtered;
    if (findings_.wait.ticks != 0) {
      reports_.verdict = wait_verdict(profile_, options_.filter, findings_.wait);
    }
    if (findings_.names_heap) {
      findings_.partly_followed_sites = analysis_.partly_followed_sites();
    }
    reports_.caveats = report_caveats(profile_, result, findings_);
    reports_.method = method_sentences(profile_, result, findings_);
    reports_.frame = {.fields = report_fields(profile_, result),
                      .tables_key = "tables",
                      .notes = report_notes(profile_, findings_)};
  }

  void add_typing(const query::TypingCounts& typing) {
    typing.describe(reports_.frame);
    for (std::string& sentence : std::exchange(reports_.frame.header, {})) {
      reports_.caveats.push_back({"typed_share", caveats::Severity::kNote, std::move(sentence)});
    }
  }

  void fill_header() {
    std::vector<std::string>& header = reports_.frame.header = caveats::texts_of(reports_.caveats);
    if (options_.for_people) {
      header.insert(profile_.has_ticks() ? header.end() : header.begin(), reports_.method.begin(),
                    reports_.method.end());
      header.insert(header.begin(), reports_.verdict.empty() ? 0 : 1, reports_.verdict);
    }
  }

  Analysis& analysis_;
  const access::Profile& profile_;
  const ReportOptions& options_;
  bool is_overview_;
  query::EventTables events_;
  std::vector<std::uint32_t> name_ranks_;
  EventReports reports_;
  Findings& findings_;  // of reports_
};

}  // namespace

EventReports make_event_reports(Analysis& analysis, const ReportOptions& options) {
  ReportOptions whole = options;
  whole.verbose = true;
  return make_shown_reports(analysis, whole);
}

EventReports make_shown_reports(Analysis& analysis, const ReportOptions& options) {
  return ReportBuilder(analysis, options).build();
}

}  // namespace memprof::views
