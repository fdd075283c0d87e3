#include "memprof/report/page.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "event_reports.h"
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

// What both reports say of one event.
struct EventPart : EventReport {
  std::uint32_t table = 0;  // of the EventTables
};

std::vector<EventPart> join_by_event(std::vector<EventReport> overview,
                                     std::vector<EventReport> detail,
                                     const std::string& detail_title) {
  std::vector<EventPart> parts;
  for (std::uint32_t event = 0; event < overview.size(); ++event) {
    EventPart& part = parts.emplace_back(EventPart{std::move(overview[event]), event});
    for (table::Table& table : detail[event].tables) {
      table.title = detail_title;
      part.tables.push_back(std::move(table));
    }
  }
  return parts;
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
    if (part.samples == 0 && !part.is_tick && parts.size() <= kMostEventsOnPage) {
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

std::string short_name(const access::EventTraits& event, const EventTables& events) {
  const auto kind_name = [](const access::EventTraits& kind) -> std::string {
    if (kind.is_clock) {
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
  if (figures) {
    if (part.levels) {
      section.blocks.emplace_back(std::move(*part.levels));
    } else {
      section.blocks.emplace_back(table::Figure{"Levels", "These samples carry no cache level."});
    }
    section.blocks.emplace_back(std::move(figures->latencies));
    section.blocks.emplace_back(std::move(figures->addresses));
  }
  std::ranges::move(part.tables, std::back_inserter(section.blocks));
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
  EventReports overview = make_event_reports(analysis, options);
  options.keys = detail_keys;
  options.callers &= asks_for_keys;  // "Top code" has them
  EventReports detail = make_event_reports(analysis, options);

  const perfdata::Recording& recording = analysis.profile().recording();
  table::Page page{.title = recording.settings()
                                ? recording.settings()->target
                                : std::filesystem::path(recording.name()).filename().string(),
                   .header = std::move(overview.frame.header)};
  if (asks_for_keys) {
    add_new_sentences(page.header, detail.frame.header);
  }
  add_new_sentences(page.header, filter_sentences(options.filter));
  std::vector<EventPart> parts = join_by_event(std::move(overview.events), std::move(detail.events),
                                               detail_title(detail_keys));
  choose_events(parts, page.header);

  std::vector<std::uint32_t> wanted;
  for (const EventPart& part : parts) {
    // The probe's accesses say all that its ticks could, and more.
    if (!part.is_tick) {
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
  page.notes = std::move(overview.frame.notes);
  add_new_sentences(page.notes, detail.frame.notes);
  return page;
}

}  // namespace memprof::report
