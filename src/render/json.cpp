// Rows are written one at a time, since a tree of millions of them would not fit in memory.

#include <cmath>
#include <ostream>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "formats.h"

namespace memprof::render {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

struct ToJson {
  Json operator()(table::Unknown /*unknown*/) const { return nullptr; }
  Json operator()(const table::Unnamed& /*unnamed*/) const { return nullptr; }
  Json operator()(table::Hex hex) const { return plain_text(hex); }
  Json operator()(table::Share share) const { return std::round(share.value * 1e6) / 1e6; }
  Json operator()(const auto& value) const { return value; }
};

// Pure ASCII, so that no name can steer the terminal that shows it.
std::string json_text(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

void set_member(Json& object, const std::string& key, const table::Cell& cell) {
  if (const std::size_t dot = key.find('.'); dot != std::string::npos) {
    object[key.substr(0, dot)][key.substr(dot + 1)] = std::visit(ToJson{}, cell);
    return;
  }
  object[key] = std::visit(ToJson{}, cell);
  if (const auto* unnamed = std::get_if<table::Unnamed>(&cell)) {
    object[key + "_hint"] = unnamed->hint;
  }
}

Json cells_object(std::span<const table::Column> columns, const table::Row& row) {
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(columns.size());
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (!columns[index].key.empty()) {
      set_member(object, columns[index].key, row.cells[index]);
    }
  }
  if (row.remainder_of != 0) {
    object["remainder_of"] = row.remainder_of;
  }
  return object;
}

std::string row_json(const table::Table& table, const table::Row& row) {
  Json object = cells_object(table.columns, row);
  if (table.marks_rows) {
    object["thin"] = row.thin;
  }
  if (!table.child_key.empty()) {
    Json& children = object[table.child_key] = Json::array();
    for (const table::Row& child : row.children) {
      children.push_back(cells_object(table.child_columns, child));
    }
  }
  return json_text(object);
}

// The members of an object, without its braces.
std::string members_json(Json object, std::span<const table::Field> fields) {
  for (const table::Field& field : fields) {
    set_member(object, field.key, field.value);
  }
  const std::string text = json_text(object);
  return text.substr(1, text.size() - 2);
}

void write_table_members(std::ostream& out, const table::Table& table) {
  if (!table.fields.empty()) {
    out << members_json(Json::object(), table.fields) << ',';
  }
  out << json_text(table.key) << ":[";
  for (std::size_t index = 0; index < table.row_count && out; ++index) {
    out << (index == 0 ? "\n  " : ",\n  ") << row_json(table, table.row_at(index));
  }
  out << ']';
}

}  // namespace

void write_json(std::ostream& out, const table::Document& document) {
  out << '{' << members_json({{"schema", kSchema}}, document.fields);
  if (document.tables_key.empty()) {
    for (const table::Table& table : document.tables) {
      out << ",\n ";
      write_table_members(out, table);
    }
  } else {
    out << ',' << json_text(document.tables_key) << ":[";
    const char* separator = "\n {";
    for (const table::Table& table : document.tables) {
      out << std::exchange(separator, ",\n {");
      write_table_members(out, table);
      out << '}';
    }
    out << ']';
  }
  out << "}\n";
}

void write_json_lines(std::ostream& out, const table::Table& table) {
  for (std::size_t index = 0; index < table.row_count && out; ++index) {
    out << row_json(table, table.row_at(index)) << '\n';
  }
}

}  // namespace memprof::render
