#include "memprof/report/page.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "figures.h"
#include "filter_text.h"
#include "memprof/base/text.h"
#include "memprof/report/layout.h"

namespace memprof::report {
namespace {

constexpr std::uint64_t kRowsOnPage = 200;
constexpr std::uint64_t kMostRowsOnPage = 1000;
constexpr std::size_t kMostEventsOnPage = 8;
constexpr std::string_view kDetailKeys = "srcline,sym,object";

// What the reports say of one event.
struct EventPart {
  std::uint32_t table = 0;  // of the EventTables
  std::uint64_t samples = 0;
  std::string title;
  std::vector<table::Table> tables;
};

template <typename Value>
Value field_of(const table::Table& table, std::string_view key) {
  return std::get<Value>(std::ranges::find(table.fields, key, &table::Field::key)->value);
}

// In a report, a table that has a section starts the next event.
void add_by_event(std::vector<table::Table> tables, const EventTables& events,
                  std::vector<EventPart>& parts) {
  std::vector<bool> started(events.tables.size());
  std::uint32_t event = 0;
  for (table::Table& table : tables) {
    if (!table.section.empty()) {
      const auto name = field_of<std::string>(table, "event");
      for (event = 0; started.at(event) || events.tables[event].name != name;) {
        ++event;
      }
      started[event] = true;
      parts[event].table = event;
      parts[event].samples = field_of<std::uint64_t>(table, "samples");
      parts[event].title = std::exchange(table.section, {});
    }
    if (table.row_count != 0) {
      parts[event].tables.push_back(std::move(table));
    }
  }
}

void add_new_sentences(std::vector<std::string>& into, const std::vector<std::string>& more) {
  for (const std::string& sentence : more) {
    if (std::ranges::find(into, sentence) == into.end()) {
      into.push_back(sentence);
    }
  }
}

std::string detail_title(const SortKeys& keys) {
  std::vector<std::string> words;
  for (const SortKey* const key : keys) {
    const bool is_acronym = key->title.size() <= 3;
    words.push_back(is_acronym ? std::string(key->title) : to_lower(key->title));
  }
  const std::string last = std::exchange(words.back(), {});
  words.pop_back();
  return fmt::format("By {}{}{}", fmt::join(words, ", "), words.empty() ? "" : " and ", last);
}

// Leaves only those that the page has room for, and says so.
void choose_events(std::vector<EventPart>& parts, std::vector<std::string>& header) {
  for (const EventPart& part : parts) {
    if (part.samples == 0 && !part.title.empty() && parts.size() <= kMostEventsOnPage) {
      header.push_back(part.title + '.');
    }
  }
  std::erase_if(parts, [](const EventPart& part) { return part.samples == 0; });
  if (parts.size() > kMostEventsOnPage) {
    header.push_back(fmt::format(
        "Of {} events, this page has the {} with the most samples. The other formats have all.",
        parts.size(), kMostEventsOnPage));
    std::ranges::stable_sort(parts, std::greater(), &EventPart::samples);
    parts.resize(kMostEventsOnPage);
  }
}

std::string short_name(const access::EventKind& event, const EventTables& events) {
  const auto kind_name = [](const access::EventKind& kind) -> std::string {
    if (kind.measures_cpu_time) {
      return "CPU time";
    }
    if (kind.direction) {
      return kind.direction == abi::AccessTypes::kStores ? "Stores" : "Loads";
    }
    return kind.backend.empty() ? kind.name : "Accesses";
  };
  const bool is_unique = std::ranges::count(events.tables, kind_name(event), kind_name) == 1;
  return is_unique ? kind_name(event) : event.name;
}

// The figures stand between the table of levels and the others.
table::Section event_section(EventPart part, std::optional<EventFigures> figures,
                             const EventTables& events) {
  table::Section section{short_name(events.tables[part.table], events), std::move(part.title)};
  auto table = part.tables.begin();
  if (figures) {
    if (table != part.tables.end() && table->title == "Levels") {
      section.blocks.emplace_back(std::move(*table++));
    } else {
      section.blocks.emplace_back(table::Figure{"Levels", "These samples carry no cache level."});
    }
    section.blocks.emplace_back(std::move(figures->latencies));
    section.blocks.emplace_back(std::move(figures->addresses));
  }
  std::move(table, part.tables.end(), std::back_inserter(section.blocks));
  return section;
}

table::Document layouts_for_page(Analysis& analysis, const Filter& filter) {
  table::Document layouts = make_layouts(analysis, {.filter = filter, .for_people = true});
  for (table::Table& table : layouts.tables) {
    for (table::Column& column : table.columns) {
      // A column with no key is a picture made of letters, and the page draws its own.
      column.title = column.key.empty() ? "" : column.title;
    }
  }
  return layouts;
}

}  // namespace

void add_section(table::Page& page, std::string name, table::Document document) {
  std::erase_if(document.header, [&](const std::string& sentence) {
    return std::ranges::find(page.header, sentence) != page.header.end();
  });
  table::Section& section =
      page.sections.emplace_back(table::Section{.name = std::move(name),
                                                .header = std::move(document.header),
                                                .notes = std::move(document.notes)});
  std::ranges::move(document.tables, std::back_inserter(section.blocks));
}

table::Page make_page(Analysis& analysis, ReportOptions options) {
  const EventTables events = event_tables(analysis.profile().events(), options.merge_hybrid);
  const bool asks_for_keys = !options.keys.empty();
  const SortKeys detail_keys =
      asks_for_keys ? std::exchange(options.keys, {}) : parse_sort_keys(kDetailKeys);
  options.for_people = true;
  options.limit = std::min(options.limit.value_or(kRowsOnPage), kMostRowsOnPage);
  table::Document overview = make_report(analysis, options);
  options.keys = detail_keys;
  options.callers &= asks_for_keys;  // "Top code" has them
  table::Document detail = make_report(analysis, options);
  for (table::Table& table : detail.tables) {
    table.title = detail_title(detail_keys);
  }

  const perfdata::Recording& recording = analysis.profile().recording();
  table::Page page{.title = recording.settings()
                                ? recording.settings()->target
                                : std::filesystem::path(recording.name()).filename().string(),
                   .header = std::move(overview.header)};
  if (asks_for_keys) {
    add_new_sentences(page.header, detail.header);
  }
  add_new_sentences(page.header, filter_sentences(options.filter));
  std::vector<EventPart> parts(events.tables.size());
  add_by_event(std::move(overview.tables), events, parts);
  add_by_event(std::move(detail.tables), events, parts);
  choose_events(parts, page.header);

  std::vector<std::uint32_t> wanted;
  for (const EventPart& part : parts) {
    // The probe's accesses say all that its ticks could, and more.
    if (!events.tables[part.table].is_tick) {
      wanted.push_back(part.table);
    }
  }
  auto figures = make_figures(analysis, options.filter, events, wanted);
  for (EventPart& part : parts) {
    std::optional<EventFigures>& its_figures = figures[part.table];
    page.sections.push_back(event_section(std::move(part), std::move(its_figures), events));
  }
  if (!parts.empty()) {
    add_section(page, "Struct layouts", layouts_for_page(analysis, options.filter));
  }
  page.notes = std::move(overview.notes);
  add_new_sentences(page.notes, detail.notes);
  return page;
}

}  // namespace memprof::report
