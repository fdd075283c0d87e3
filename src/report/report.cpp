#include "memprof/report/report.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "commentary.h"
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
constexpr std::size_t kCallPathsShown = 3;
constexpr auto kOverviewTitles =
    std::to_array<std::string_view>({"Levels", "Top code", "Top data"});

SortKeys with_address_owner(SortKeys keys) {
  const bool has_address = std::ranges::any_of(
      keys, [](const SortKey* key) { return key->kind == ValueKind::kVirtualAddress; });
  const bool has_process = std::ranges::any_of(
      keys, [](const SortKey* key) { return key->name == "pid" || key->name == "tid"; });
  if (has_address && !has_process) {
    keys.push_back(&address_owner_key());
  }
  return keys;
}

bool is_nameless_function(const table::Cell& cell) {
  const auto* const unnamed = std::get_if<table::Unnamed>(&cell);
  return unnamed != nullptr && !unnamed->hint.starts_with("just before") &&
         unnamed->hint.find("+0x") != std::string::npos;
}

bool is_streaming_level(const table::Cell& cell) {
  const auto* const text = std::get_if<std::string>(&cell);
  return text != nullptr && *text == abi::level_text({.pattern = abi::kPatternStreaming});
}

bool names_heap(const SortKeys& keys, std::span<const Ranking> rankings) {
  for (std::size_t key = 0; key < keys.size(); ++key) {
    if (needs_heap_names(keys[key]) &&
        std::ranges::any_of(rankings, [&](const auto& each) { return each.values[key].exist(); })) {
      return true;
    }
  }
  return false;
}

class ReportBuilder {
 public:
  ReportBuilder(Analysis& analysis, const ReportOptions& options)
      : analysis_(analysis),
        options_(options),
        is_overview_(options.keys.empty() && options.for_people),
        events_(event_tables(analysis.profile().events(), options.merge_hybrid)),
        parts_(events_.tables.size()) {}

  table::Document build() {
    std::vector<Grouping> wanted = groupings();
    const std::size_t shown = wanted.size();
    if (const auto typing = TypingCounts::grouping_for(options_.keys)) {
      wanted.push_back(*typing);
    }
    Aggregate result = aggregate(analysis_, options_.filter, wanted, events_.table_of_event);
    const std::vector<std::uint32_t> name_ranks = analysis_.names().ranks();
    for (std::size_t index = 0; index < shown; ++index) {
      add_tables(std::make_shared<const Grouped>(std::move(result.groupings[index])), name_ranks,
                 is_overview_ ? kOverviewTitles.at(index) : "");
    }
    table::Document document{.tables_key = "tables"};
    for (std::size_t event = 0; event < parts_.size(); ++event) {
      add_event(events_.tables[event], parts_[event], document.tables);
    }
    const access::Profile& profile = analysis_.profile();
    document.fields = report_fields(profile, result);
    document.header = report_header(profile, result, findings_, options_.for_people);
    if (wanted.size() > shown) {
      TypingCounts(result.groupings.back(), events_.tables).describe(document);
    }
    document.notes = report_notes(profile, findings_);
    return document;
  }

 private:
  // One event's tables, one for each grouping.
  struct Parts {
    Totals totals;
    std::vector<table::Table> tables;
  };

  std::vector<Grouping> groupings() const {
    const auto has_chains = [](const auto& event) {
      return event.attr.samples(abi::kSampleCallchain);
    };
    const bool callers = options_.callers &&
                         std::ranges::any_of(analysis_.profile().recording().events(), has_chains);
    if (is_overview_) {
      return {{parse_sort_keys("mem")},
              {parse_sort_keys("sym,dso"), callers},
              {{&object_with_site_key()}}};
    }
    return {{options_.keys.empty() ? parse_sort_keys("mem,sym,dso,symbol_daddr,dso_daddr,object")
                                   : with_address_owner(options_.keys),
             callers}};
  }

  RowLimits limits(const Grouped& grouped) const {
    if (is_overview_ && analysis_.profile().has_bursts() && !options_.limit &&
        !options_.percent_limit && grouped.layout.keys().front()->name != "mem") {
      return kProbeOverviewRows;
    }
    std::uint64_t usual = options_.for_people && !options_.percent_limit ? kRowsInText : kAllRows;
    if (is_overview_ && !options_.percent_limit) {
      const std::uint64_t share = kRowsInOverview / (2 * std::max<std::size_t>(parts_.size(), 1));
      const bool of_levels = grouped.layout.keys().front()->name == "mem";
      usual = of_levels ? kRowsInOverview : std::max(share, kFewestRowsInOverview);
    }
    return {options_.limit.value_or(usual), options_.percent_limit.value_or(0)};
  }

  void add_tables(const std::shared_ptr<const Grouped>& grouped,
                  std::span<const std::uint32_t> name_ranks, std::string_view title) {
    std::vector<Ranking> rankings =
        rank_rows(*grouped, parts_.size(), limits(*grouped), name_ranks);
    note_unknown_keys(grouped->layout.keys(), rankings);
    findings_.names_heap |= names_heap(grouped->layout.keys(), rankings);
    std::vector<std::uint32_t> shown;
    for (const Ranking& ranking : rankings) {
      shown.insert(shown.end(), ranking.rows.begin(), ranking.rows.end());
    }
    const auto tallies = std::make_shared<const RowTallies>(grouped->rows.tallies(shown));
    std::size_t first = 0;
    for (std::size_t event = 0; event < parts_.size(); ++event) {
      Ranking& ranking = rankings[event];
      const std::size_t rows = ranking.rows.size();
      const access::EventKind& kind = events_.tables[event];
      parts_[event].totals = ranking.all;
      // The overview has no use for a table that could only say "unknown".
      if ((!is_overview_ || ranking.values.front().exist()) &&
          (!kind.is_tick || shows_ticks(grouped->layout.keys()))) {
        parts_[event].tables.push_back(row_table({grouped, std::move(ranking), tallies, first},
                                                 analysis_.names(),
                                                 {.for_people = options_.for_people,
                                                  .call_paths = is_overview_ ? 1 : kCallPathsShown,
                                                  .of_probe = analysis_.profile().has_bursts(),
                                                  .of_ticks = kind.is_tick}));
        parts_[event].tables.back().title =
            kind.is_tick && is_overview_ ? "Top code by CPU time" : title;
      }
      first += rows;
    }
  }

  // A program always gets them. People do where they add something to the accesses.
  bool shows_ticks(const SortKeys& keys) const {
    return is_overview_ ? keys.front()->name == "sym"
                        : !options_.for_people || std::ranges::none_of(keys, timer_cannot_know);
  }

  void note_unknown_keys(const SortKeys& keys, std::span<const Ranking> rankings) {
    for (std::size_t key = 0; key < keys.size() && !is_overview_; ++key) {
      if (std::ranges::none_of(
              rankings, [&](const Ranking& ranking) { return ranking.values[key].exist(); })) {
        findings_.unknown_keys.push_back(keys[key]);
      }
    }
  }

  void add_event(const access::EventKind& event, Parts& parts, std::vector<table::Table>& tables) {
    findings_.samples += parts.totals.samples;
    const std::uint64_t latency = event.is_tick ? 0 : parts.totals.weight;
    findings_.has_latency |= latency != 0;
    if (parts.tables.empty() && event.is_tick) {
      return;
    }
    if (parts.tables.empty()) {
      parts.tables.emplace_back();
    }
    parts.tables.front().section = event_title(event, parts.totals);
    for (table::Table& table : parts.tables) {
      table.fields = {
          {"event", event.name},
          {"samples", parts.totals.samples},
          {"weight", latency},
          {"ldlat", event.ldlat_cycles ? table::Cell(*event.ldlat_cycles) : table::Cell()}};
      if (options_.for_people) {
        note_what_needs_explaining(table);
      }
      tables.push_back(std::move(table));
    }
  }

  void note_what_needs_explaining(const table::Table& table) {
    findings_.has_level_split |= std::ranges::any_of(
        table.columns,
        [](const table::Column& column) { return column.key.starts_with("levels."); });
    findings_.has_callers |= !table.child_key.empty() && table.row_count != 0;
    for (std::size_t place = 0; place < std::min(table.row_count, kRowsInOverview); ++place) {
      findings_.has_nameless_code |=
          std::ranges::any_of(table.row_at(place).cells, is_nameless_function);
      findings_.has_streaming |= std::ranges::any_of(table.row_at(place).cells, is_streaming_level);
    }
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
  std::vector<Parts> parts_;
  Findings findings_;
};

}  // namespace

table::Document make_report(Analysis& analysis, const ReportOptions& options) {
  return ReportBuilder(analysis, options).build();
}

}  // namespace memprof::report
