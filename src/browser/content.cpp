#include "content.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/render/render.h"
#include "memprof/views/advise.h"
#include "memprof/views/c2c/document.h"
#include "memprof/views/layout.h"
#include "memprof/views/report.h"

namespace memprof::browser {
namespace {

using table::Audience;

constexpr std::uint64_t kRowsOfRecording = 2000;
constexpr std::uint64_t kRowsOfWindow = 100;  // they are laid out again every second
constexpr std::uint64_t kMostSharedLines = 50;

query::Filter filter_of(const Options& options, const Choices& choices) {
  query::Filter filter = options.filter;
  // A second typed value of a key is an alternative, as with --where. A row's always narrows.
  for (const Choice& choice : choices) {
    if (choice.was_typed) {
      filter.add({choice.key, choice.key->name, {choice.value}});
    } else {
      filter.conditions.push_back({choice.key, "the row's", {choice.value}, false});
    }
  }
  return filter;
}

table::Document sharing(query::Query& query) {
  c2c::Contention contention;
  c2c::find_contention(query, {.limits = {kMostSharedLines}},
                       [&](c2c::Contention found) { contention = std::move(found); });
  query.run();
  return c2c::make_document(query.profile(), std::move(contention), c2c::DocumentForm::kForPeople);
}

std::string costliest_type(query::Query& query) {
  const query::SortKey& key = query::sort_key("type");
  std::tuple<std::uint64_t, std::uint64_t, std::string> best;
  query::group(query, {.keys = {&key}, .amount_of = &access::Access::amount},
               [&](const query::Grouped& grouped) {
                 for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
                   const table::Cell type = key.cell(grouped.layout.value(grouped.rows.key(row), 0),
                                                     query.analysis().names());
                   if (const auto* const name = std::get_if<std::string>(&type)) {
                     best = std::max(
                         best, {grouped.rows.amount(row), grouped.rows.totals(row).samples, *name});
                   }
                 }
               });
  query.run();
  if (std::get<std::string>(best).empty()) {
    throw Error("these samples are not known to be in a struct",
                "types come from debug info, so build with -g");
  }
  return std::get<std::string>(best);
}

table::Document document_of(query::Query& query, const Scene& scene, const Options& options,
                            bool is_live) {
  const std::uint64_t most_rows = is_live ? kRowsOfWindow : kRowsOfRecording;
  views::ReportOptions report{.merge_hybrid = options.merge_hybrid, .audience = Audience::kPeople};
  switch (scene.kind) {
    case Scene::Kind::kSummary:
      break;
    case Scene::Kind::kTable:
      report.keys = scene.keys;
      report.limit = most_rows;
      report.callers = false;
      break;
    case Scene::Kind::kCallers:
      if (!query.profile().has_call_chains()) {
        throw Error("the samples have no call stacks", "record with -g");
      }
      report.keys = query::parse_sort_keys("sym");
      report.call_paths = scene.has("sym") ? most_rows : report.call_paths;
      break;
    case Scene::Kind::kSource:
      return views::make_annotation(
          query,
          {.listing = scene.listing, .folds = scene.folds, .source_dirs = options.source_dirs},
          views::AnnotationForm::kForPeople);
    case Scene::Kind::kLayouts:
      return views::make_layouts(query, {.audience = Audience::kPeople});
    case Scene::Kind::kLayoutOfRow: {
      // Under the row's own filter, every other field would look cold.
      query::Query whole(query.analysis(),
                         filter_of(options, scene.with_only_typed_choices().choices));
      return views::make_layouts(whole,
                                 {.types = {costliest_type(query)}, .audience = Audience::kPeople});
    }
    case Scene::Kind::kSharing:
      return sharing(query);
    case Scene::Kind::kAdvice:
      return views::make_advice(query, Audience::kPeople, 0);
  }
  return views::make_report(query, report);
}

// As --where takes it. In the table of a sort key, what is not known is a value too.
void add_choice(Choices& choices, const Scene& scene, std::string_view name,
                const table::Cell& cell) {
  const auto key = std::ranges::find(query::all_sort_keys(), name, &query::SortKey::name);
  const bool is_known = !std::holds_alternative<table::Unknown>(cell);
  if (key != query::all_sort_keys().end() && (is_known || scene.kind != Scene::Kind::kSource)) {
    choices.push_back({&*key, is_known ? render::plain_text(cell) : key->column().unknown_text});
  }
}

Choices choices_of(const table::Table& table, const table::Row& row, const Scene& scene) {
  using enum Scene::Kind;
  if (row.remainder_of != 0 || scene.kind == kLayouts || scene.kind == kLayoutOfRow ||
      scene.kind == kSharing) {
    return {};
  }
  Choices choices;
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    // A row of the summary is all of a function, though it also names a line.
    if (table.columns[index].is_key || table.columns[index].key == "sym") {
      add_choice(choices, scene, table.columns[index].key, row.cells[index]);
    }
  }
  if (scene.kind != kSource || choices.empty()) {
    return choices;
  }
  Choices of_function;
  for (const table::Field& field : table.fields) {
    add_choice(of_function, scene, field.key, field.value);
  }
  choices.insert(choices.begin(), of_function.begin(), of_function.end());
  return choices;
}

std::string whole_text_of(const table::Table& table, const table::Row& row) {
  std::string text;
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    const table::Column& column = table.columns[index];
    const bool may_be_cut = column.fit == table::Fit::kSymbol || column.fit == table::Fit::kName ||
                            column.fit == table::Fit::kCode;
    if (may_be_cut && !column.title.empty() && column.audience != Audience::kPrograms) {
      text.append(render::plain_text(row.cells[index])).push_back('\n');
    }
  }
  return text;
}

double amount_in(const table::Cell& cell) {
  const auto* const count = std::get_if<std::uint64_t>(&cell);
  const auto* const share = std::get_if<table::Share>(&cell);
  return count != nullptr ? static_cast<double>(*count) : share != nullptr ? share->value : 0;
}

// By the first of the measures that some row has.
void add_heat(Content& content, std::span<const table::Table> tables) {
  for (const std::string_view measure :
       {"wait_ns", "share", "latency_share", "cpu_ns", "samples"}) {
    double whole = 0;
    for (std::size_t index = 0; index < tables.size(); ++index) {
      const std::vector<table::Column>& columns = tables[index].columns;
      const auto place = static_cast<std::size_t>(
          std::ranges::find(columns, measure, &table::Column::key) - columns.begin());
      for (std::size_t row = 0; place < columns.size() && row < tables[index].row_count; ++row) {
        whole += content.rows[index][row].heat = amount_in(tables[index].row_at(row).cells[place]);
      }
    }
    if (whole != 0) {
      for (std::vector<RowFacts>& rows : content.rows) {
        std::ranges::for_each(rows, [&](RowFacts& row) { row.heat /= whole; });
      }
      return;
    }
  }
}

}  // namespace

Content plain_content(table::Document document) {
  return {.document = table::present(std::move(document), Audience::kPeople)};
}

Content make_content(query::Analysis& analysis, const Scene& scene, const Options& options,
                     bool is_live) {
  query::Query query(analysis, filter_of(options, scene.choices));
  table::Document document = document_of(query, scene, options, is_live);
  document.appendices.clear();
  for (const auto& warnings : {analysis.warnings(), query.unmatched_values()}) {
    for (const std::string& warning : warnings) {
      document.notes.push_back(fmt::format("Warning: {}.", warning));
    }
  }
  Content content{.pins_titles = scene.kind == Scene::Kind::kSource};
  for (table::Table& table : document.tables) {
    table.own_rows();  // a view makes them from the Analysis as they are asked for
    std::vector<RowFacts>& facts = content.rows.emplace_back();
    for (std::size_t row = 0; row < table.row_count; ++row) {
      const table::Row cells = table.row_at(row);
      facts.push_back({choices_of(table, cells, scene), whole_text_of(table, cells)});
    }
  }
  add_heat(content, document.tables);
  content.document = table::present(std::move(document), Audience::kPeople);
  return content;
}

}  // namespace memprof::browser
