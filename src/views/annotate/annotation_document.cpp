#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "annotate/listing_tables.h"
#include "memprof/base/text.h"
#include "memprof/views/annotate.h"
#include "summary/commentary.h"
#include "summary/verdict.h"
#include "tables/wait_table.h"

namespace memprof::views {
namespace {

// The tables of JSON and CSV. A fold is in them only if it has samples.
class AnnotationRows {
 public:
  explicit AnnotationRows(bool has_ticks) : has_ticks_(has_ticks) {}

  table::Table table(const AnnotatedFunction& function, bool by_instruction) const {
    table::Table table{.key = "lines",
                       .fields = {{"sym", function.sym}, {"dso", function.dso}},
                       .columns = {{"file"}, {"line"}}};
    const std::vector<table::Field> totals = cost_fields(function.cost, {});
    table.fields.insert(table.fields.end(), totals.begin(), totals.end() - kDataFields);
    const auto with_costs = [&](std::vector<table::Column> columns) {
      for (const table::Field& field : totals) {
        columns.push_back({field.key});
      }
      return columns;
    };
    table.child_key = "instructions";
    table.child_columns = with_costs({{"address"}, {"text"}, {"just_before"}});
    const std::vector<table::Column> rest =
        by_instruction ? table.child_columns : with_costs({{"text"}, {"inlined"}});
    table.columns.insert(table.columns.end(), rest.begin(), rest.end());

    std::vector<table::Row> rows;
    for (const AnnotatedLine& line : function.lines) {
      table::Row row = line_row(line);
      if (!by_instruction && says_something(line)) {
        rows.push_back(std::move(row));
        continue;
      }
      for (table::Row& instruction : row.children) {
        instruction.cells.insert(instruction.cells.begin(), row.cells.begin(),
                                 row.cells.begin() + 2);
        rows.push_back(std::move(instruction));
      }
    }
    table.set_rows(std::move(rows));
    return table;
  }

  table::Cell time(std::uint64_t ns) const { return has_ticks_ ? table::Cell(ns) : table::Cell(); }

 private:
  static constexpr std::ptrdiff_t kDataFields = 2;

  static table::Cell unless_empty(const std::string& text) {
    return text.empty() ? table::Cell() : text;
  }
  static bool says_something(const auto& part) {
    return part.folded == 0 || part.cost.is_sampled();
  }

  std::vector<table::Field> cost_fields(const CodeCost& cost,
                                        std::span<const DataCost> data) const {
    std::vector<table::Field> fields{{"wait_ns", time(cost.wait.wait_ns)},
                                     {"cpu_ns", time(cost.wait.cpu_ns)},
                                     {"samples", cost.samples},
                                     {"weight", cost.weight}};
    for (std::size_t cause = 0; cause < access::kCauseCount; ++cause) {
      fields.push_back({cause_key(cause), time(cost.wait.causes.at(cause))});
    }
    fields.push_back({"object", data.empty() ? table::Cell() : data.front().object});
    fields.push_back({"field", data.empty() ? table::Cell() : data.front().field});
    return fields;
  }

  table::Row row_of(std::vector<table::Cell> cells, const auto& part) const {
    for (table::Field& field : cost_fields(part.cost, part.data)) {
      cells.push_back(std::move(field.value));
    }
    return {.cells = std::move(cells), .remainder_of = part.folded};
  }

  table::Row line_row(const AnnotatedLine& line) const {
    table::Row row =
        row_of({unless_empty(line.file),
                line.number != 0 ? table::Cell(std::uint64_t{line.number}) : table::Cell(),
                line.text ? table::Cell(*line.text) : table::Cell(), unless_empty(line.inlined)},
               line);
    for (const AnnotatedInstruction& each : line.instructions) {
      if (says_something(each)) {
        row.children.push_back(row_of(
            {table::Hex{each.address}, unless_empty(each.text), each.has_cost_of_last}, each));
      }
    }
    return row;
  }

  bool has_ticks_;
};

}  // namespace

table::Document make_annotation(Query& query, const AnnotateOptions& options, AnnotationForm form) {
  Annotation annotation;
  collect_annotation(query, options, [&](Annotation made) { annotation = std::move(made); });
  query.run();
  const access::Profile& profile = query.profile();
  const access::WaitSum& wait = annotation.all.wait;

  table::Caveats caveats =
      report_caveats(query, {.samples = query.counts().kept(),
                             .has_latency = annotation.all.amount != 0,
                             .wait = wait,
                             .lacks_ticks = profile.has_ticks() && wait.ticks == 0});
  const AnnotationRows rows(profile.has_ticks());
  table::Document document{
      .fields = {{"cpu_ns", rows.time(wait.cpu_ns)}, {"wait_ns", rows.time(wait.wait_ns)}},
      .tables_key = "functions"};
  if (form == AnnotationForm::kForPeople && wait.ticks != 0) {
    document.header.push_back(wait_verdict(profile, query.filter(), wait));
  }
  for (const AnnotatedFunction& function : annotation.functions) {
    if (form == AnnotationForm::kForPeople) {
      std::ranges::move(listing_tables(function, annotation.all, profile, options),
                        std::back_inserter(document.tables));
      continue;
    }
    document.tables.push_back(
        rows.table(function, form == AnnotationForm::kFlat && options.listing != Listing::kSource));
    for (const auto& [path, file] : function.files) {
      if (file.caveat &&
          std::ranges::count(caveats, file.caveat->text, &table::Caveat::text) == 0) {
        caveats.push_back(*file.caveat);
      }
    }
  }
  for (const table::Caveat& caveat : caveats) {
    if (caveat.severity == table::Severity::kWarning) {
      document.header.push_back(caveat.text);
    }
  }
  if (annotation.functions_left_out != 0) {
    document.notes.push_back(fmt::format("Not shown: {}. Name one, or see them all with --limit 0.",
                                         counted(annotation.functions_left_out, "other function")));
  }
  document.caveats = std::move(caveats);
  return document;
}

}  // namespace memprof::views
