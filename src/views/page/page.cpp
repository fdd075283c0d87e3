#include "memprof/views/page.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/query/filter_text.h"
#include "memprof/views/layout.h"
#include "page/figures.h"
#include "tables/event_reports.h"

namespace memprof::views {
namespace {

constexpr std::uint64_t kRowsOnPage = 200;
constexpr std::uint64_t kMostRowsOnPage = 1000;
constexpr std::size_t kRowsInSummary = 5;
constexpr std::size_t kMostEventsOnPage = 8;
constexpr std::string_view kDetailKeys = "srcline,sym,object";

void add_new_sentences(std::vector<std::string>& into, const std::vector<std::string>& more) {
  for (const std::string& sentence : more) {
    if (std::ranges::find(into, sentence) == into.end()) {
      into.push_back(sentence);
    }
  }
}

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

std::string short_name(const access::EventTraits& event, const query::EventTables& events) {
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

class PageMaker {
 public:
  PageMaker(Analysis& analysis, ReportOptions options)
      : analysis_(analysis),
        filter_(options.filter),
        has_wait_(analysis.profile().has_ticks()),
        events_(query::event_tables(analysis.profile().events(), options.merge_hybrid)),
        asks_for_keys_(!options.keys.empty()),
        detail_keys_(asks_for_keys_ ? std::exchange(options.keys, {})
                                    : query::parse_sort_keys(kDetailKeys)) {
    options.for_people = true;
    options.limit = std::min(options.limit.value_or(kRowsOnPage), kMostRowsOnPage);
    overview_ = make_event_reports(analysis, options);
    options.keys = detail_keys_;
    options.callers &= asks_for_keys_;  // the table of functions has them
    detail_ = make_event_reports(analysis, options);
  }

  table::Page make(table::Document contention) {
    add_words();
    const std::vector<std::uint32_t> shown = choose_events();
    if (shown.empty() && overview_.findings.wait.ticks == 0) {
      return std::move(page_);
    }
    figures_ = make_figures(analysis_, filter_, events_, shown);
    if (has_wait_) {
      add_wait();
    } else {
      add_events(shown);
    }
    add_document("Struct layouts", layouts_for_page(analysis_, filter_));
    add_document("Contended lines", std::move(contention));
    if (has_wait_) {
      add_events(shown);
    }
    return std::move(page_);
  }

 private:
  // What changes the answer stands under the verdict, and the method at the end.
  void add_words() {
    const perfdata::Recording& recording = analysis_.profile().recording();
    page_.title = recording.settings()
                      ? recording.settings()->target
                      : std::filesystem::path(recording.name()).filename().string();
    page_.verdict = overview_.verdict;
    page_.notes = overview_.method;
    caveats::Caveats caveats = overview_.caveats;
    if (asks_for_keys_) {
      caveats.insert(caveats.end(), detail_.caveats.begin(), detail_.caveats.end());
    }
    for (const caveats::Caveat& caveat : caveats) {
      add_new_sentences(caveat.severity == caveats::Severity::kWarning ? page_.header : page_.notes,
                        {caveat.text});
    }
    add_new_sentences(page_.header, query::filter_sentences(filter_));
    add_new_sentences(page_.notes, overview_.frame.notes);
    add_new_sentences(page_.notes, detail_.frame.notes);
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
    }
    add(waits.overview);
    add(waits.by_level);
    add(waits.by_object);
    if (!figures_.addresses.front().title.empty()) {
      section.blocks.emplace_back(std::move(figures_.addresses.front()));
    }
    add(waits.by_function);
    if (detail_.waits.by_keys && detail_.findings.unsplit_keys.empty()) {
      detail_.waits.by_keys->title = "Wait by " + keys_phrase(detail_keys_);
      add(detail_.waits.by_keys);
    }
  }

  // Beside a wait, code and data are not ranked a second time by latency, which is not time.
  void add_events(std::span<const std::uint32_t> shown) {
    for (const std::uint32_t table : shown) {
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
      }
      if (!has_wait_ || !detail_.findings.unsplit_keys.empty()) {
        for (table::Table& detail : detail_.events[table].tables) {
          detail.title = "By " + keys_phrase(detail_keys_);
          section.blocks.emplace_back(std::move(detail));
        }
      }
    }
  }

  // Without the sentences that the page has already.
  void add_document(std::string name, table::Document document) {
    std::erase_if(document.header, [&](const std::string& sentence) {
      return std::ranges::count(page_.header, sentence) +
                 std::ranges::count(page_.notes, sentence) !=
             0;
    });
    table::Section& section =
        page_.sections.emplace_back(table::Section{.name = std::move(name),
                                                   .header = std::move(document.header),
                                                   .notes = std::move(document.notes)});
    std::ranges::move(document.tables, std::back_inserter(section.blocks));
  }

  Analysis& analysis_;
  Filter filter_;
  bool has_wait_;
  query::EventTables events_;
  bool asks_for_keys_;
  SortKeys detail_keys_;
  EventReports overview_;
  EventReports detail_;
  Figures figures_;
  table::Page page_;
};

}  // namespace

table::Page make_page(Analysis& analysis, ReportOptions options, table::Document contention) {
  return PageMaker(analysis, std::move(options)).make(std::move(contention));
}

}  // namespace memprof::views
