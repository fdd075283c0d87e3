#include "memprof/views/page.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "layout/layout_table.h"
#include "memprof/base/text.h"
#include "memprof/views/c2c/document.h"
#include "page/cube_maker.h"
#include "page/figures.h"
#include "page/source_listings.h"
#include "summary/advice_text.h"
#include "tables/event_reports.h"

namespace memprof::views {
namespace {

constexpr std::uint64_t kRowsOnPage = 200;
constexpr std::uint64_t kMostRowsOnPage = 1000;
constexpr std::uint64_t kLinesOnPage = 10;
constexpr std::size_t kFindingsOnPage = 3;
constexpr std::size_t kRowsInSummary = 5;
constexpr std::size_t kMostEventsOnPage = 8;
constexpr std::string_view kDetailKeys = "srcline,sym,object";

// "source line, function and object".
std::string keys_phrase(const SortKeys& keys) {
  std::vector<std::string> words;
  for (const SortKey* const key : keys) {
    const bool is_acronym = key->title.size() <= 3;
    words.push_back(is_acronym ? std::string(key->title) : to_lower(key->title));
  }
  const std::string last = std::exchange(words.back(), {});
  words.pop_back();
  return fmt::format("{}{}{}", fmt::join(words, ", "), words.empty() ? "" : " and ", last);
}

std::string short_name(const access::EventTraits& event, const query::ShownEvents& events) {
  const auto kind_name = [](const access::EventTraits& kind) -> std::string {
    if (kind.is_clock) {
      return "CPU time";
    }
    if (kind.direction) {
      return kind.direction == abi::AccessTypes::kStores ? "Sampled stores" : "Sampled loads";
    }
    return kind.samples_memory() ? "Sampled accesses" : kind.name;
  };
  const bool is_unique = std::ranges::count(events.tables, kind_name(event), kind_name) == 1;
  return is_unique ? kind_name(event) : event.name;
}

// The page has few rows, and the sums of all the others need not last through the second pass.
EventReports with_own_rows(EventReports reports) {
  const auto make_rows = [](table::Table& table) {
    std::vector<table::Row> rows;
    rows.reserve(table.row_count);
    for (std::size_t index = 0; index < table.row_count; ++index) {
      rows.push_back(table.row_at(index));
    }
    table.set_rows(std::move(rows));
  };
  for (EventReport& event : reports.events) {
    std::ranges::for_each(event.tables, make_rows);
  }
  return reports;
}

table::Figure flame_figure(const std::string& event, table::FlameGraph graph, bool has_callers) {
  table::Figure figure{fmt::format("{} by {}",
                                   event.empty() ? "Wait" : event + ": " + graph.measure,
                                   has_callers ? "call path and data" : "function and data")};
  if (graph.cells.empty()) {
    figure.caption = "Nothing waited for memory.";
    return figure;
  }
  figure.caption = fmt::format(
      "A box is as wide as its {}. Under a function are {}the objects and fields that it touched, "
      "in blue.{}",
      graph.measure, has_callers ? "those that it called, and " : "",
      has_callers ? "" : " For callers, record with -g.");
  figure.picture = std::move(graph);
  return figure;
}

class PageMaker {
 public:
  // Its parts share the query's passes. The search for contention has the first to itself, since it
  // holds a few bytes of every sample then.
  PageMaker(Query& query, ReportOptions options, PageOptions page_options)
      : query_(query),
        page_options_(std::move(page_options)),
        has_wait_(query.profile().has_ticks()),
        events_(query::shown_events(query.profile().events(), options.merge_hybrid)),
        asks_for_keys_(!options.keys.empty()),
        detail_keys_(asks_for_keys_ ? std::exchange(options.keys, {})
                                    : query::parse_sort_keys(kDetailKeys)) {
    c2c::find_contention(query, {.limits = {kLinesOnPage}},
                         [this](c2c::Contention found) { contention_ = std::move(found); });
    query.after_next_pass([this, options] { collect_the_rest(options); });
  }

  table::Page make() {
    if (shown_.empty() && overview_.findings.wait.ticks == 0) {
      return std::move(page_);
    }
    const advice::Advice advice = conclude_advice_();
    if (has_wait_) {
      add_wait();
      add_advice(advice);
    } else {
      add_events();
    }
    add_what_follows_filter();
    add_document("Struct layouts", layouts(advice));
    add_document("Contended lines", c2c::make_document(query_.profile(), std::move(contention_),
                                                       c2c::DocumentForm::kForPage));
    if (has_wait_) {
      add_events();
    }
    for (table::Section& section : page_.sections) {
      for (auto& block : section.blocks) {
        if (auto* const table = std::get_if<table::Table>(&block)) {
          *table = present(std::move(*table), Audience::kPeople);
        }
      }
    }
    return std::move(page_);
  }

 private:
  void collect_the_rest(ReportOptions options) {
    options.audience = Audience::kPeople;
    options.verbose = true;
    options.limit = std::min(options.limit.value_or(kRowsOnPage), kMostRowsOnPage);
    collect_event_reports(
        query_, options, [this](EventReports made) { overview_ = with_own_rows(std::move(made)); });
    cube_.emplace(query_, events_, options.callers);
    has_callers_ = options.callers && query_.profile().has_call_chains();
    options.keys = detail_keys_;
    options.callers &= asks_for_keys_;  // the table of functions has them
    collect_event_reports(query_, options, [this](EventReports made) {
      detail_ = with_own_rows(std::move(made));
      add_words();
      shown_ = choose_events();
    });
    options.keys = query::parse_sort_keys("field");
    options.callers = false;
    collect_event_reports(query_, options,
                          [this](EventReports made) { fields_ = with_own_rows(std::move(made)); });
    collect_annotation(query_, annotate_options_for(page_options_),
                       [this](Annotation made) { annotation_ = std::move(made); });
    collect_figures(query_, events_, shown_, figures_);
    collect_type_usages(query_, types_);
    conclude_advice_ = advice::collect_advice(query_);
  }

  // What changes the answer stands under the verdict, and the method at the end.
  void add_words() {
    const perfdata::Recording& recording = query_.profile().recording();
    page_.title = recording.settings()
                      ? recording.settings()->target
                      : std::filesystem::path(recording.name()).filename().string();
    page_.verdict = overview_.verdict;
    page_.notes = overview_.method;
    table::Caveats caveats = overview_.caveats;
    for (const table::Caveat& caveat : detail_.caveats) {
      if (asks_for_keys_ &&
          std::ranges::count(overview_.caveats, caveat.id, &table::Caveat::id) == 0) {
        caveats.push_back(caveat);
      }
    }
    for (const table::Caveat& caveat : caveats) {
      auto& sentences = caveat.severity == table::Severity::kWarning ? page_.header : page_.notes;
      sentences.push_back(caveat.text);
    }
    if (const auto sentence = query_.filter().sentence()) {
      page_.header.push_back(*sentence);
    }
    Findings both = overview_.findings;
    both.add_features(detail_.findings);
    std::ranges::move(report_notes(query_.profile(), both), std::back_inserter(page_.notes));
  }

  table::Document layouts(const advice::Advice& advice) const {
    table::Document layouts = layout_document(query_, types_, advice, {});
    for (table::Table& table : layouts.tables) {
      for (table::Column& column : table.columns) {
        // A column with no key is a picture made of letters, and the page draws its own.
        column.title = column.key.empty() ? "" : column.title;
      }
    }
    return layouts;
  }

  // The event tables that have samples, as far as the page has room. It says which it leaves out.
  std::vector<std::uint32_t> choose_events() {
    std::vector<std::uint32_t> shown;
    for (std::uint32_t table = 0; table < events_.tables.size(); ++table) {
      const EventReport& event = overview_.events[table];
      if (event.samples != 0) {
        shown.push_back(table);
      } else if (!event.is_tick && events_.tables.size() <= kMostEventsOnPage) {
        page_.notes.push_back(event.title + '.');
      }
    }
    if (shown.size() > kMostEventsOnPage) {
      page_.header.push_back(fmt::format(
          "Of {} events, this page has the {} with the most samples. The other formats have all.",
          shown.size(), kMostEventsOnPage));
      std::ranges::stable_sort(shown, std::greater(), [&](std::uint32_t table) {
        return overview_.events[table].samples;
      });
      shown.resize(kMostEventsOnPage);
    }
    return shown;
  }

  void add_wait() {
    table::Section& section = page_.sections.emplace_back(table::Section{.name = "Wait"});
    const auto add = [&](std::optional<table::Table>& table) {
      if (table && table->row_count != 0) {
        table->marks_rows = true;  // so it is folded and searched as a ranking
        section.blocks.emplace_back(std::move(*table));
      }
    };
    WaitTables& waits = overview_.waits;
    if (waits.overview) {
      const bool by_wait = waits.overview->columns.front().key == "wait_ns";
      waits.overview->title = by_wait ? "Where it waits" : "Where the CPU time goes";
      waits.overview->row_count = std::min(waits.overview->row_count, kRowsInSummary);
      for (table::Column& column : waits.overview->child_columns) {
        column.key = column.key == "name" ? "object" : column.key;  // so that it can be chosen
      }
    }
    add(waits.overview);
    add(waits.by_level);
    add(waits.by_object);
    if (fields_.waits.by_keys && knows_fields()) {
      fields_.waits.by_keys->title = "Wait by field";
      add(fields_.waits.by_keys);
    }
    if (!figures_.addresses.front().title.empty()) {
      section.blocks.emplace_back(std::move(figures_.addresses.front()));
    }
    add(waits.by_function);
    if (detail_.waits.by_keys && detail_.findings.unsplit_keys.empty()) {
      detail_.waits.by_keys->title = "Wait by " + keys_phrase(detail_keys_);
      add(detail_.waits.by_keys);
    }
  }

  // It goes first, since it is what to do about all the rest.
  void add_advice(const advice::Advice& advice) {
    if (!advice.findings.empty()) {
      add_document("Advice", advice_blocks(advice, kFindingsOnPage));
      std::ranges::rotate(page_.sections, page_.sections.end() - 1);
    }
  }

  // Beside a wait, code and data are not ranked a second time by latency, which is not time.
  void add_events() {
    for (const std::uint32_t table : shown_) {
      EventReport& event = overview_.events[table];
      if (event.is_tick) {
        continue;
      }
      table::Section& section = page_.sections.emplace_back(
          table::Section{short_name(events_.tables[table], events_), std::move(event.title)});
      if (event.levels) {
        section.blocks.emplace_back(std::move(*event.levels));
      } else {
        section.blocks.emplace_back(table::Figure{"Levels", "These samples carry no cache level."});
      }
      section.blocks.emplace_back(std::move(figures_.latencies[table]));
      if (!has_wait_) {
        section.blocks.emplace_back(std::move(figures_.addresses[table]));
        std::ranges::move(event.tables, std::back_inserter(section.blocks));
        for (table::Table& fields : fields_.events[table].tables) {
          if (knows_fields()) {
            fields.title = "Top fields";
            section.blocks.emplace_back(std::move(fields));
          }
        }
      }
      if (!has_wait_ || !detail_.findings.unsplit_keys.empty()) {
        for (table::Table& detail : detail_.events[table].tables) {
          detail.title = "By " + keys_phrase(detail_keys_);
          section.blocks.emplace_back(std::move(detail));
        }
      }
    }
  }

  bool knows_fields() const { return fields_.findings.unknown_keys.empty(); }

  void add_what_follows_filter() {
    std::vector<CubeMaker::Event> events;
    if (has_wait_) {
      events.emplace_back();
    } else {
      for (const std::uint32_t table : shown_) {
        events.push_back({table, short_name(events_.tables[table], events_)});
      }
    }
    SourceListings source = source_listings(query_, annotation_, *cube_, page_options_);
    CubeMaker::Made made = cube_->make(events, source.listings);
    page_.cube = std::move(made.cube);
    page_.source_files = std::move(source.files_copied);
    if (!source.listings.empty() || !source.notes.empty()) {
      page_.sections.push_back({.name = "Source",
                                .blocks = {source.listings.begin(), source.listings.end()},
                                .notes = std::move(source.notes),
                                .follows_filter = !source.listings.empty()});
    }
    table::Section& section =
        page_.sections.emplace_back(table::Section{.name = "Flame graph", .follows_filter = true});
    for (std::size_t index = 0; index < events.size(); ++index) {
      section.blocks.emplace_back(
          flame_figure(events[index].name, std::move(made.flame_graphs[index]), has_callers_));
    }
  }

  void add_document(std::string name, table::Document document) {
    table::Section& section =
        page_.sections.emplace_back(table::Section{.name = std::move(name),
                                                   .header = std::move(document.header),
                                                   .notes = std::move(document.notes)});
    std::ranges::move(document.tables, std::back_inserter(section.blocks));
  }

  Query& query_;
  PageOptions page_options_;
  bool has_wait_;
  query::ShownEvents events_;
  std::function<advice::Advice()> conclude_advice_;
  bool asks_for_keys_;
  SortKeys detail_keys_;
  EventReports overview_;
  EventReports detail_;
  EventReports fields_;
  std::optional<CubeMaker> cube_;
  bool has_callers_ = false;
  Annotation annotation_;
  std::vector<std::uint32_t> shown_;  // event tables
  Figures figures_;
  TypeUsages types_;
  c2c::Contention contention_;
  table::Page page_;
};

}  // namespace

table::Page make_page(Query& query, ReportOptions report, PageOptions options) {
  PageMaker maker(query, std::move(report), std::move(options));
  query.run();
  return maker.make();
}

}  // namespace memprof::views
