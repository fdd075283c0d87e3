#include "tables/event_reports.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "memprof/caveats/caveats.h"
#include "memprof/query/field_keys.h"
#include "summary/verdict.h"
#include "tables/overview.h"
#include "tables/row_table.h"
#include "tables/wait_table.h"

namespace memprof::views {
namespace {

constexpr std::uint64_t kRowsInText = 50;
constexpr std::uint64_t kRowsInOverview = 12;
constexpr std::uint64_t kFunctionsByCpuTime = 5;
constexpr double kLeastPercentShown = 1;

// What a grouping is for. The first four become tables, and the next two the default screen's.
enum class Part : std::uint8_t {
  kByKeys,
  kLevels,
  kTopCode,
  kTopData,
  kFunctions,
  kDetails,
  kTyping
};
constexpr auto kPartTitles =
    std::to_array<std::string_view>({"", "Levels", "Top code", "Top data"});
constexpr auto kWaitTitles =
    std::to_array<std::string_view>({"", "Wait by level", "Wait by function", "Wait by object"});

// An address needs its process to name one place, and a source line its file's folders.
SortKeys with_owners(SortKeys keys) {
  if (std::ranges::count(keys, query::ValueKind::kVirtualAddress, &SortKey::kind) != 0 &&
      std::ranges::count(keys, Topic::kTaskId, &SortKey::topic) == 0) {
    keys.push_back(&query::address_owner_key());
  }
  if (std::ranges::count_if(keys, &SortKey::names_line) == 1 &&
      std::ranges::count(keys, "srcline", &SortKey::name) == 1) {
    keys.push_back(&query::line_owner_key());
  }
  return keys;
}

// Loads say more than stores, and samples with a latency more than those without.
std::size_t main_event_of(const query::ShownEvents& events, std::span<const Ranking> rankings) {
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
  ReportBuilder(Query& query, const ReportOptions& options)
      : query_(query),
        analysis_(query.analysis()),
        profile_(query.profile()),
        options_(options),
        for_people_(options.audience == Audience::kPeople),
        is_overview_(options.keys.empty() && for_people_),
        events_(query::shown_events(profile_.events(), options.merge_hybrid)),
        findings_(reports_.findings) {
    reports_.events.resize(events_.tables.size());
  }

  std::vector<Part> parts() const {
    std::vector<Part> parts;
    if (!is_overview_) {
      parts = {Part::kByKeys};
    } else if (options_.verbose || !profile_.has_ticks()) {
      parts = {Part::kLevels, Part::kTopCode, Part::kTopData};
    }
    if (is_overview_ && profile_.has_ticks()) {
      parts.push_back(Part::kFunctions);
      if (options_.verbose) {
        parts.push_back(Part::kDetails);
      }
    }
    if (std::ranges::count(options_.keys, Topic::kType, &SortKey::topic) != 0) {
      parts.push_back(Part::kTyping);
    }
    return parts;
  }

  // Lines and fields cost debug info to look up, so the default screen gets them in a second pass,
  // for only the functions that it shows.
  bool awaits_details() const { return functions_ && !options_.verbose; }

  query::Grouping grouping_for(Part part) const {
    query::Grouping grouping{.keys = keys_of(part), .events = events_};
    grouping.with_callers = has_callers() && (part == Part::kByKeys || part == Part::kTopCode ||
                                              part == Part::kFunctions);
    grouping.with_histograms = part <= Part::kTopData;
    grouping.names_idle_ticks = for_people_ && profile_.has_ticks();
    if (part == Part::kFunctions || part == Part::kDetails) {
      grouping.keeps = [events = profile_.events()](const access::Access& sample) {
        return events[sample.event].is_tick;
      };
    }
    if (part == Part::kDetails && awaits_details()) {
      std::vector<std::uint64_t>& shown = grouping.first_key_among.emplace();
      for (const std::uint32_t row : top_functions_.rows) {
        shown.push_back(functions_->layout.value(functions_->rows.key(row), 0));
      }
      std::ranges::sort(shown);
    }
    return grouping;
  }

  // The parts come in order, after the pass.
  void add(Part part, Grouped grouped) {
    if (name_ranks_.empty()) {
      name_ranks_ = analysis_.names().ranks();
    }
    if (part == Part::kFunctions) {
      rank_functions(functions_.emplace(std::move(grouped)));
    } else if (part == Part::kDetails) {
      add_overview(grouped);
    } else if (part == Part::kTyping) {
      typing_.emplace(grouped, events_.tables);
    } else {
      add_tables(part, std::make_shared<const Grouped>(std::move(grouped)));
    }
  }

  EventReports finish() {
    findings_.samples = query_.counts().kept();
    if (findings_.wait.ticks != 0) {
      reports_.verdict = wait_verdict(profile_, query_.filter(), findings_.wait);
    }
    if (findings_.names_heap) {
      findings_.partly_followed_sites = analysis_.partly_followed_sites();
    }
    reports_.caveats = report_caveats(query_, findings_);
    reports_.method = method_sentences(query_, findings_);
    reports_.fields = report_fields(query_);
    if (const auto caveat = typing_ ? typing_->describe(reports_.fields) : std::nullopt) {
      reports_.caveats.push_back(*caveat);
    }
    return std::move(reports_);
  }

 private:
  bool has_callers() const { return options_.callers && profile_.has_call_chains(); }

  SortKeys keys_of(Part part) const {
    switch (part) {
      case Part::kLevels:
        return query::parse_sort_keys("mem");
      case Part::kTopCode:
        return query::parse_sort_keys("sym,dso");
      case Part::kTopData:
        return {&query::object_with_site_key()};
      case Part::kFunctions:
        return query::parse_sort_keys("sym");
      case Part::kDetails:
        return overview_detail_keys();
      case Part::kTyping:
        return {&query::TypingCounts::key()};
      case Part::kByKeys:
        break;
    }
    return options_.keys.empty()
               ? query::parse_sort_keys("mem,sym,dso,symbol_daddr,dso_daddr,object")
               : with_owners(options_.keys);
  }

  query::RowLimits limits() const {
    const std::uint64_t in_text = is_overview_ ? kRowsInOverview : kRowsInText;
    const std::uint64_t usual = for_people_ && !options_.percent_limit ? in_text : query::kAllRows;
    return {options_.limit.value_or(usual), options_.percent_limit.value_or(0)};
  }
  bool has_usual_limits() const { return !options_.limit && !options_.percent_limit; }
  PathLimit call_paths() const { return {is_overview_ ? 1 : options_.call_paths, for_people_}; }

  void add_tables(Part part, const std::shared_ptr<const Grouped>& grouped) {
    std::vector<Ranking> rankings =
        query::rank_by_event(*grouped, events_.tables.size(), limits(), name_ranks_);
    const bool is_first = part == Part::kByKeys || part == Part::kLevels;
    for (std::size_t event = 0; is_first && event < rankings.size(); ++event) {
      describe_event(event, rankings[event].all);
    }
    if (part == Part::kLevels && !profile_.has_ticks() && !rankings.empty()) {
      reports_.main_event = main_event_of(events_, rankings);
      reports_.verdict =
          latency_verdict(*grouped, rankings[reports_.main_event], analysis_.names());
    }
    findings_.note_keys(grouped->layout.keys(), events_.tables, rankings, analysis_.names());
    if (is_overview_) {
      findings_.unknown_keys.clear();  // nobody asked for them
    }
    if (profile_.has_ticks()) {
      add_wait_table(part, grouped);
    }
    if (!for_people_ || options_.verbose || !findings_.wait_has_a_table()) {
      add_event_tables(part, grouped, std::move(rankings));
    }
  }

  void add_wait_table(Part part, const std::shared_ptr<const Grouped>& grouped) {
    // A few stray accesses would fill the table, and their names would take the others' room.
    query::RowLimits shown = limits();
    if (for_people_ && has_usual_limits() &&
        std::ranges::none_of(grouped->layout.keys(), &SortKey::timer_cannot_know)) {
      shown.least_percent_without_ticks = kLeastPercentShown;
    }
    Ranking ranking = query::rank_by_wait(
        *grouped, events_.tables,
        for_people_ ? query::WaitOrder::kWaitAndSamples : query::WaitOrder::kWait, shown,
        name_ranks_);
    findings_.note_wait(ranking.all.wait);
    findings_.explains_wait = options_.verbose;
    if (for_people_ && !findings_.wait_has_a_table()) {
      return;
    }
    if (is_overview_ &&
        (!ranking.values.front().exist() || (part == Part::kLevels && !profile_.has_levels()))) {
      return;
    }
    note_rows(*grouped, ranking);
    auto counts = object_count_columns(*grouped, ranking, analysis_);
    table::Table table =
        wait_table(grouped, events_.tables, std::move(ranking), analysis_.names(),
                   profile_.measure(findings_.wait), call_paths(), std::move(counts));
    const auto index = static_cast<std::size_t>(part);
    table.title = kWaitTitles.at(index);
    WaitTables& waits = reports_.waits;
    *std::array{&waits.by_keys, &waits.by_level, &waits.by_function, &waits.by_object}.at(index) =
        std::move(table);
  }

  void rank_functions(const Grouped& functions) {
    const auto rank = [&](query::WaitOrder order, std::uint64_t most_rows) {
      return query::rank_by_wait(
          functions, events_.tables, order,
          has_usual_limits() ? query::RowLimits{most_rows, kLeastPercentShown} : limits(),
          name_ranks_);
    };
    top_functions_ = rank(query::WaitOrder::kWait, kRowsInOverview);
    findings_.note_wait(top_functions_.all.wait);
    by_cpu_time_ =
        findings_.wait.wait_ns == 0 || judge_wait(findings_.wait) == WaitVerdict::kNotMemory;
    if (by_cpu_time_) {
      top_functions_ = rank(query::WaitOrder::kCpuTime, kFunctionsByCpuTime);
    }
    note_rows(functions, top_functions_);
  }

  void add_overview(const Grouped& details) {
    Overview overview =
        make_overview(*functions_, details, events_.tables, top_functions_, analysis_.names(),
                      profile_.measure(findings_.wait), by_cpu_time_);
    findings_.names_heap |= overview.shows_unnamed_heap;
    if (overview.table.row_count != 0) {
      reports_.waits.overview = std::move(overview.table);
    }
  }

  void add_event_tables(Part part, const std::shared_ptr<const Grouped>& grouped,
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
      if ((is_overview_ && !ranking.values.front().exist()) || (report.is_tick && for_people_)) {
        continue;
      }
      note_rows(*grouped, ranking);
      findings_.has_latency |= ranking.all.weight != 0;
      auto counts = object_count_columns(*grouped, ranking, analysis_);
      RowTable made = row_table({grouped, std::move(ranking), histograms, start, std::move(counts)},
                                analysis_.names(),
                                {.call_paths = call_paths(),
                                 .has_bursts = profile_.has_bursts(),
                                 .has_ticks = profile_.has_ticks(),
                                 .of_ticks = report.is_tick});
      made.table.title = kPartTitles.at(static_cast<std::size_t>(part));
      if (for_people_) {
        note_latency_table(made);
      }
      if (part == Part::kLevels) {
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

  void note_latency_table(const RowTable& made) {
    findings_.has_level_split |= made.splits_levels;
    findings_.period_varies |= made.period_varies;
    findings_.has_streaming |= made.shows_streaming;
    // From the end, where most thin rows are.
    for (std::size_t place = made.table.row_count; place > 0 && !findings_.has_thin_rows; --place) {
      findings_.has_thin_rows = made.table.row_at(place - 1).thin;
    }
  }

  const Query& query_;
  Analysis& analysis_;
  const access::Profile& profile_;
  ReportOptions options_;
  bool for_people_;
  bool is_overview_;
  query::ShownEvents events_;
  std::vector<std::uint32_t> name_ranks_;
  std::optional<Grouped> functions_;
  Ranking top_functions_;
  bool by_cpu_time_ = false;
  std::optional<query::TypingCounts> typing_;
  EventReports reports_;
  Findings& findings_;  // of reports_
};

}  // namespace

void collect_event_reports(Query& query, const ReportOptions& options,
                           const std::function<void(EventReports)>& then) {
  const auto builder = std::make_shared<ReportBuilder>(query, options);
  const std::vector<Part> parts = builder->parts();
  for (const Part part : parts) {
    query::group(query, builder->grouping_for(part),
                 [&query, builder, part, then, is_last = part == parts.back()](Grouped grouped) {
                   builder->add(part, std::move(grouped));
                   if (is_last && builder->awaits_details()) {
                     query::group(query, builder->grouping_for(Part::kDetails),
                                  [builder, then](Grouped details) {
                                    builder->add(Part::kDetails, std::move(details));
                                    then(builder->finish());
                                  });
                   } else if (is_last) {
                     then(builder->finish());
                   }
                 });
  }
}

}  // namespace memprof::views
