#include <algorithm>
#include <ostream>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "formats.h"
#include "memprof/base/text.h"

namespace memprof::render {
namespace {

std::string csv_field(const table::Cell& cell) {
  std::string text = plain_text(cell);
  if (std::holds_alternative<std::string>(cell) || std::holds_alternative<table::Unnamed>(cell)) {
    text = printable(text);
    // A spreadsheet runs a cell that starts with one of these, even after spaces.
    if (trim(text).find_first_of("=+-@") == 0) {
      text.insert(text.begin(), '\'');
    }
  }
  // Some locales split at semicolons, and a piece of a name could then start a formula.
  if (text.find_first_of("\",;") == std::string::npos) {
    return text;
  }
  std::string quoted = "\"";
  for (const char letter : text) {
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return quoted + '"';
}

// The fields that say which table a row is from, such as its event.
std::vector<table::Field> naming_fields(const table::Table& table) {
  std::vector<table::Field> fields;
  std::ranges::copy_if(table.fields, std::back_inserter(fields), [](const table::Field& field) {
    return std::holds_alternative<std::string>(field.value);
  });
  return fields;
}

std::string csv_heading(const table::Table& table) {
  std::vector<std::string> names;
  for (const table::Field& field : naming_fields(table)) {
    names.push_back(field.key);
  }
  for (const table::Column& column : table.columns) {
    if (!column.key.empty()) {
      names.push_back(column.key);
    }
  }
  return fmt::format("{}{}\n", fmt::join(names, ","), table.marks_rows ? ",thin,remainder_of" : "");
}

void write_csv_rows(std::ostream& out, const table::Table& table) {
  std::string lead;
  for (const table::Field& field : naming_fields(table)) {
    lead += csv_field(field.value) + ',';
  }
  std::string line;
  for (std::size_t index = 0; index < table.row_count && out; ++index) {
    const table::Row row = table.row_at(index);
    line = lead;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      if (!table.columns[column].key.empty()) {
        line.append(csv_field(row.cells[column])).push_back(',');
      }
    }
    if (table.marks_rows) {
      line += fmt::format("{},{},", row.thin, row.remainder_of);
    }
    line.back() = '\n';
    out << line;
  }
}

}  // namespace

void write_csv(std::ostream& out, const table::Document& document) {
  std::string last_heading;
  for (const table::Table& table : document.tables) {
    if (std::string heading = csv_heading(table); heading != last_heading) {
      out << (last_heading.empty() ? "" : "\n") << heading;
      last_heading = std::move(heading);
    }
    write_csv_rows(out, table);
  }
}

void write_csv_lines(std::ostream& out, const table::Table& table, bool with_heading) {
  out << (with_heading ? csv_heading(table) : "");
  write_csv_rows(out, table);
}

}  // namespace memprof::render
