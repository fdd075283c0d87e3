// A row and its children share a <tbody>, so that the script can move them as one.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "../formats.h"
#include "markup.h"
#include "memprof/base/text.h"

namespace memprof::render {
namespace {

using table::Fit;

std::optional<std::uint64_t> number_field(const table::Table& table, std::string_view key) {
  const auto field = std::ranges::find(table.fields, key, &table::Field::key);
  const auto* const number =
      field != table.fields.end() ? std::get_if<std::uint64_t>(&field->value) : nullptr;
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

// The script draws a map of the bytes above such a table.
bool is_layout(const table::Table& table) { return number_field(table, "line_size").has_value(); }

// In a long table names come first, to stay in view when a narrow window cuts it off.
std::vector<std::size_t> shown_columns(const std::vector<table::Column>& columns,
                                       bool names_first) {
  std::vector<std::size_t> shown;
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (!columns[index].title.empty()) {
      shown.push_back(index);
    }
  }
  if (names_first) {
    std::ranges::stable_partition(shown, [&](std::size_t index) {
      return !is_numeric(columns[index]) && columns[index].key != "cause";
    });
  }
  return shown;
}

void add_value(Markup& out, const table::Column& column, const table::Cell& cell) {
  if (column.fit == Fit::kSymbol || column.fit == Fit::kName) {
    out.name(readable_text(column, cell), out.choice_for(column.key, plain_text(cell)));
  } else {
    out.text(readable_text(column, cell));
  }
}

// `data-n` is the number to sort by, and `data-share` that of a part of a whole.
void add_cell(Markup& out, const table::Column& column, const table::Cell& cell) {
  const bool is_vague =
      std::holds_alternative<table::Unknown>(cell) || std::holds_alternative<table::Unnamed>(cell);
  out.tags("<td class=\"");
  if (is_numeric(column)) {
    out.tags("n");
  } else if (column.fit == Fit::kWhole) {
    out.tags("word");
  } else if (column.fit != Fit::kProse) {
    out.tags("name");
  }
  if (column.key.starts_with("levels.")) {
    out.tags(" level");
  }
  if (is_vague) {
    out.tags(" vague");
  }
  if (std::holds_alternative<table::Share>(cell)) {
    out.tags("\" data-share=\"").text(plain_text(cell));
  } else if (const auto* const hex = std::get_if<table::Hex>(&cell)) {
    out.tags("\" data-n=\"").number(hex->value);
  } else if (std::holds_alternative<std::uint64_t>(cell) || std::holds_alternative<double>(cell)) {
    out.tags("\" data-n=\"").text(plain_text(cell));
  }
  add_value(out.tags("\">"), column, cell);
  out.tags("</td>");
}

class TableMarkup {
 public:
  TableMarkup(Markup& out, const table::Table& table)
      : out_(out),
        table_(table),
        columns_(shown_columns(table.columns, table.marks_rows || is_layout(table))),
        child_columns_(shown_columns(table.child_columns, false)) {}

  void add() {
    add_heading();
    const std::size_t shown = std::min(table_.row_count, out_.budget().rows);
    for (std::size_t index = 0; index < shown && !out_.is_over_budget(); ++index) {
      add_row(table_.row_at(index));
    }
    if (shown < table_.row_count) {
      out_.tags("<tfoot><tr><td class=\"vague\" colspan=\"").number(columns_.size()).tags("\">");
      out_.text("Left out to keep this page small: " + counted(table_.row_count - shown, "row"));
      out_.tags("</td></tr></tfoot>");
    }
  }

 private:
  void add_heading() {
    out_.tags("<thead><tr>");
    for (const std::size_t index : columns_) {
      const table::Column& column = table_.columns[index];
      out_.tags("<th scope=\"col\" data-key=\"").text(column.key);
      if (is_numeric(column)) {
        out_.tags("\" class=\"n");
      }
      out_.tags("\">").text(column.title).tags("</th>");
    }
    out_.tags("</tr></thead>\n");
  }

  void add_row(const table::Row& row) {
    if (row.remainder_of != 0) {
      add_remainder(row);
      return;
    }
    out_.tags("<tbody");
    if (row.thin) {
      out_.tags(" class=\"thin\"");
    }
    for (std::size_t index = 0; index < table_.columns.size(); ++index) {
      if (table_.columns[index].key == "kind") {
        out_.tags(" data-kind=\"").text(plain_text(row.cells[index])).tags("\"");
      }
    }
    out_.tags("><tr>");
    for (const std::size_t index : columns_) {
      add_cell(out_, table_.columns[index], row.cells[index]);
    }
    out_.tags("</tr>");
    const std::size_t children = std::min(row.children.size(), out_.budget().rows);
    for (const table::Row& child : std::span(row.children).first(children)) {
      add_child(child);
    }
    out_.tags("</tbody>\n");
  }

  void add_remainder(const table::Row& row) {
    std::string label = remainder_label(row);
    out_.tags("<tfoot><tr>");
    for (const std::size_t index : columns_) {
      const table::Column& column = table_.columns[index];
      if (!std::holds_alternative<table::Unknown>(row.cells[index])) {
        add_cell(out_, column, row.cells[index]);
      } else {
        out_.tags("<td class=\"vague\">").text(is_numeric(column) ? "" : std::exchange(label, {}));
        out_.tags("</td>");
      }
    }
    out_.tags("</tr></tfoot>\n");
  }

  void add_child(const table::Row& child) {
    out_.tags("<tr class=\"child");
    if (table_.has_phrases) {
      out_.tags(" phrase");
    }
    out_.tags("\"><td colspan=\"").number(columns_.size()).tags("\"><div>");
    for (const std::size_t index : child_columns_) {
      out_.tags("<div>");
      if (child.remainder_of != 0 && std::holds_alternative<table::Unknown>(child.cells[index])) {
        out_.text(remainder_label(child));
      } else {
        const table::Column& column = table_.child_columns[index];
        out_.name(readable_text(column, child.cells[index]),
                  out_.choice_for(column.key, plain_text(child.cells[index])));
      }
      out_.tags("</div>");
    }
    out_.tags("</div></td></tr>");
  }

  Markup& out_;
  const table::Table& table_;
  std::vector<std::size_t> columns_;
  std::vector<std::size_t> child_columns_;
};

void add_sums(Markup& out, const table::CellSums& sums) {
  out.tags(" data-samples=\"").numbers(sums.samples).tags("\"");
  if (!sums.weights.empty()) {
    out.tags(" data-weights=\"").numbers(sums.weights).tags("\"");
  }
}

void add_label(Markup& out, const table::Cell& name) {
  out.tags("<div class=\"name");
  if (!std::holds_alternative<std::string>(name)) {
    out.tags(" vague");
  }
  out.tags("\">").name(readable_text({.unknown_text = "N/A"}, name),
                       out.choice_for("object", plain_text(name)));
  out.tags("</div>");
}

void add_share(Markup& out, table::Share share, std::string_view whole) {
  out.tags("<span><b>").text(readable_text({.decimals = 1}, share)).tags("</b> of ").text(whole);
  out.tags("</span> ");
}

void add_picture(Markup& /*out*/, std::monostate /*none*/) {}

void add_picture(Markup& out, const table::Histogram& histogram) {
  out.tags("<div class=\"histogram\" data-unit=\"").text(histogram.unit);
  out.tags("\" data-counts=\"").text(histogram.counts_events ? "event" : "sample");
  out.tags("\" data-bounds=\"").numbers(histogram.bounds).tags("\"><ul class=\"legend\">\n");
  for (const table::Histogram::Series& series : histogram.series) {
    add_sums(out.tags("<li"), series.bins);
    add_label(out.tags(">"), series.name);
    out.tags("</li>\n");
  }
  out.tags("</ul></div>\n");
}

void add_picture(Markup& out, const table::HeatMap& map) {
  out.tags("<div class=\"heat-map\" data-unit=\"").text(map.unit);
  out.tags("\" data-counts=\"").text(map.counts_events ? "event" : "sample");
  out.tags("\" data-measure=\"").text(map.measure);
  out.tags("\" data-columns=\"").number(map.columns);
  out.tags("\" data-column-ns=\"").number(map.column_ns).tags("\">\n");
  for (const table::HeatMap::Band& band : map.bands) {
    out.tags("<div class=\"band\" data-row-bytes=\"").number(band.row_bytes);
    add_sums(out.tags("\" data-row-starts=\"").numbers(band.row_starts).tags("\""), band.cells);
    add_label(out.tags("><div class=\"label\">"), band.object);
    out.tags("<div class=\"facts\">");
    if (!band.cells.weights.empty()) {
      add_share(out, band.weight_share, map.measure);
    }
    add_share(out, band.sample_share, map.counts_events ? "events" : "samples");
    if (band.row_bytes != 0) {
      out.tags("<span>").text(size_text(band.row_bytes)).tags(" a row</span>");
    }
    out.tags("</div></div></div>\n");
  }
  out.tags("</div>\n");
}

}  // namespace

void add_block(Markup& out, const table::Table& table) {
  const bool has_long_text = std::ranges::any_of(table.columns, [](const table::Column& column) {
    return !column.title.empty() && (column.fit == Fit::kSymbol || column.fit == Fit::kProse);
  });
  const std::string& heading = table.section.empty() ? table.title : table.section;
  out.tags("<div class=\"block");
  if (table.row_count == 0 && !table.remarks.empty()) {
    out.tags(" card");
  } else if (!has_long_text && table.section.empty()) {
    out.tags(" half");
  }
  if (table.marks_rows) {
    out.tags(" ranking");
  }
  if (is_layout(table)) {
    out.tags(" layout\" data-line-size=\"").number(*number_field(table, "line_size"));
    out.tags("\" data-line-offset=\"").number(number_field(table, "line_offset").value_or(0));
  }
  out.tags("\"><h3>").text(heading).tags("</h3>\n");
  if (!table.section.empty() && !table.title.empty()) {
    out.paragraphs({table.title});
  }
  for (const table::Remark& remark : table.remarks) {
    out.tags("<div class=\"remark\"><b>").text(remark.label).tags("</b><span>");
    if (const auto choice = out.choice_for("object", remark.text)) {
      out.name(remark.text, choice);
    } else {
      out.text(remark.text);
    }
    out.tags("</span></div>\n");
  }
  if (!table.listing.empty()) {
    out.tags("<pre class=\"listing\">");
    for (const std::string& line : table.listing) {
      out.text(line).tags("\n");
    }
    out.tags("</pre>\n");
  }
  if (table.row_count != 0) {
    out.tags("<div class=\"scroll\"><table aria-label=\"").text(heading).tags("\">");
    TableMarkup(out, table).add();
    out.tags("</table></div>\n");
  }
  if (!table.footer.empty()) {
    out.tags("<p class=\"advice\">").text(table.footer).tags("</p>\n");
  }
  out.tags("</div>\n");
}

// A picture's names are elements, and its numbers are data attributes that the script draws from.
void add_block(Markup& out, const table::Figure& figure) {
  out.tags("<figure class=\"block");
  if (!std::holds_alternative<table::HeatMap>(figure.picture) &&
      !std::holds_alternative<table::FlameGraph>(figure.picture)) {
    out.tags(" half");
  }
  if (std::holds_alternative<std::monostate>(figure.picture)) {
    out.tags(" absent");
  }
  out.tags("\"><h3>").text(figure.title).tags("</h3>\n");
  std::visit([&](const auto& picture) { add_picture(out, picture); }, figure.picture);
  out.tags("<figcaption>").text(figure.caption).tags("</figcaption></figure>\n");
}

}  // namespace memprof::render
