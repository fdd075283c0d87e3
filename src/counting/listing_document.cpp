#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "memprof/counting/event_listing.h"

namespace memprof::counting {
namespace {

using table::Cell;
using table::Fit;

Cell text_or_unknown(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

std::string encoding_text(const ListedEvent& event) {
  if (!event.terms.empty() || !event.encoding) {
    return event.terms;
  }
  const auto& words = event.encoding->config;
  std::string text = fmt::format("config={:#x}", words[0]);
  for (std::size_t word = 1; word < words.size(); ++word) {
    text += words[word] != 0 ? fmt::format(",config{}={:#x}", word, words[word]) : "";
  }
  return text;
}

// Many events share one reason, so the text form gives each once and refers to it by number.
std::string use_text(const ListedEvent& event, std::vector<std::string>& reasons) {
  if (!event.refusal) {
    return event.sampled ? "record" : "stat";
  }
  const std::string reason = fmt::format("{}; {}", event.refusal->cause, event.refusal->remedy);
  const auto index = std::ranges::find(reasons, reason) - reasons.begin();
  if (index == std::ssize(reasons)) {
    reasons.push_back(reason);
  }
  return fmt::format("no ({})", index + 1);
}

std::vector<table::Column> listing_columns() {
  return {{.key = "name", .title = "Event"},
          {.key = "pmu", .title = "PMU"},
          {.title = "Usable"},
          {.title = "From"},
          {.key = "encoding", .title = "Encoding", .fit = Fit::kProse},
          {.key = "type"},
          {.key = "config"},
          {.key = "config1"},
          {.key = "config2"},
          {.key = "description"},
          {.key = "source"},
          {.key = "command"},
          {.key = "status"},
          {.key = "reason"},
          {.key = "remedy"}};
}

table::Row listing_row(const ListedEvent& event, std::vector<std::string>& reasons) {
  const auto word = [&](std::size_t index) {
    return event.encoding ? Cell(table::Hex{event.encoding->config[index]}) : Cell();
  };
  const bool from_table = event.source.find('/') != std::string::npos;
  table::Row row{.cells = {event.name, text_or_unknown(event.pmu), use_text(event, reasons),
                           from_table ? "table" : event.source,
                           text_or_unknown(encoding_text(event)),
                           event.encoding ? Cell(std::uint64_t{event.encoding->type}) : Cell(),
                           word(0), word(1), word(2), text_or_unknown(event.description),
                           event.source, std::string(event.sampled ? "record" : "stat"),
                           std::string(event.refusal ? "unavailable" : "available"),
                           event.refusal ? Cell(event.refusal->cause) : Cell(),
                           event.refusal ? Cell(event.refusal->remedy) : Cell()}};
  if (!event.description.empty()) {
    row.children.push_back({.cells = {event.description}});
  }
  return row;
}

}  // namespace

table::Document listing_document(const std::vector<ListedEvent>& events) {
  std::vector<std::string> reasons;
  std::vector<table::Row> rows;
  rows.reserve(events.size());
  for (const ListedEvent& event : events) {
    rows.push_back(listing_row(event, reasons));
  }
  table::Table table{.key = "events",
                     .columns = listing_columns(),
                     .child_columns = {{.title = "Description", .fit = Fit::kProse}}};
  table.set_rows(std::move(rows));
  table::Document document{.tables = {std::move(table)}};
  for (const std::string& reason : reasons) {
    document.notes.push_back(fmt::format("({}) {}", document.notes.size() + 1, reason));
  }
  return document;
}

table::Table pmu_table(const pmu::Catalog& catalog, const ListingRequest& request) {
  std::vector<table::Row> rows;
  for (const pmu::Pmu* pmu : catalog.all()) {
    std::string terms;
    for (const auto& format : pmu->formats) {
      terms += (terms.empty() ? "" : " ") + format.first;
    }
    if (request.matches(pmu->name)) {
      rows.push_back({.cells = {pmu->name, std::uint64_t{pmu->type}, pmu->cpus,
                                text_or_unknown(pmu->identifier), text_or_unknown(terms)}});
    }
  }
  table::Table table{.key = "pmus",
                     .columns = {{"name", "PMU"},
                                 {"type", "Type", Fit::kNumber},
                                 {"cpus", "CPUs"},
                                 {"identifier", "Identifier"},
                                 {"terms", "Terms", Fit::kProse}}};
  table.set_rows(std::move(rows));
  return table;
}

}  // namespace memprof::counting
