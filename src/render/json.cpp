// Objects are written a member at a time, since a tree of millions of rows would not fit in memory.

#include <cmath>
#include <ostream>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "formats.h"
#include "memprof/base/text.h"

namespace memprof::render {
namespace {

constexpr std::uint64_t kSchema = 1;

struct JsonValue {
  std::string& out;

  void operator()(table::Unknown /*unknown*/) const { out += "null"; }
  void operator()(const table::Unnamed& /*unnamed*/) const { out += "null"; }
  void operator()(bool truth) const { out += truth ? "true" : "false"; }
  void operator()(std::uint64_t count) const { out += fmt::format_int(count).c_str(); }
  void operator()(double number) const { out += nlohmann::json(number).dump(); }
  void operator()(table::Share share) const { (*this)(std::round(share.value * 1e6) / 1e6); }
  void operator()(table::Hex hex) const { quote(plain_text(hex)); }
  void operator()(const table::IdList& ids) const { out += nlohmann::json(ids).dump(); }
  void operator()(const std::string& text) const { quote(text); }

  // In pure ASCII, so that no name can steer the terminal that shows it.
  void quote(std::string_view text) const {
    const auto lacks = [&](char letter) { return text.find(letter) == std::string_view::npos; };
    if (is_plain_ascii(text) && lacks('"') && lacks('\\')) {
      out.append(1, '"').append(text).append(1, '"');
    } else {
      out += nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
    }
  }
};

// Appends the members of one object, without its braces. Dotted keys must outlive it.
class JsonMembers {
 public:
  explicit JsonMembers(std::string& out) : out_(out) {}

  // The caller appends the value.
  void start(std::string_view key) {
    const std::size_t dot = key.find('.');
    const std::string_view group = key.substr(0, dot == std::string_view::npos ? 0 : dot);
    const bool opens_group = group != group_ && !group.empty();
    if (group != group_) {
      end_group();
    }
    out_ += std::exchange(separator_, ",");
    if (opens_group) {
      JsonValue{out_}.quote(group_ = group);
      out_ += ":{";
    }
    JsonValue{out_}.quote(key.substr(group.empty() ? 0 : dot + 1));
    out_ += ':';
  }

  void add(std::string_view key, const table::Cell& cell) {
    start(key);
    std::visit(JsonValue{out_}, cell);
    if (const auto* unnamed = std::get_if<table::Unnamed>(&cell)) {
      start(std::string(key) + "_hint");
      JsonValue{out_}.quote(unnamed->hint);
    }
  }

  void add(std::span<const table::Field> fields) {
    for (const table::Field& field : fields) {
      add(field.key, field.value);
    }
  }

  void add(std::span<const table::Column> columns, const table::Row& row) {
    for (std::size_t index = 0; index < columns.size(); ++index) {
      if (!columns[index].key.empty()) {
        add(columns[index].key, row.cells[index]);
      }
    }
    if (row.remainder_of != 0) {
      add("remainder_of", row.remainder_of);
    }
    end_group();
  }

  void end_group() {
    if (!std::exchange(group_, {}).empty()) {
      out_ += '}';
    }
  }

 private:
  std::string& out_;
  std::string_view group_;  // the object that dotted keys have opened
  const char* separator_ = "";
};

void append_row_json(std::string& out, const table::Table& table, const table::Row& row) {
  JsonMembers members(out += '{');
  members.add(table.columns, row);
  if (table.marks_rows) {
    members.add("thin", row.thin);
  }
  if (!table.child_key.empty()) {
    members.start(table.child_key);
    out += '[';
    for (const table::Row& child : row.children) {
      JsonMembers(out += out.back() == '[' ? "{" : ",{").add(table.child_columns, child);
      out += '}';
    }
    out += ']';
  }
  out += '}';
}

void write_table_members(std::ostream& out, const table::Table& table) {
  std::string text;
  JsonMembers members(text);
  members.add(table.fields);
  members.start(table.key);
  out << text << '[';
  for (std::size_t index = 0; index < table.row_count && out; ++index) {
    text = index == 0 ? "\n  " : ",\n  ";
    append_row_json(text, table, table.row_at(index));
    out << text;
  }
  out << ']';
}

std::string member_start(std::string_view key) {
  std::string text;
  JsonMembers(text).start(key);
  return text;
}

table::Table caveat_table(const table::Caveats& caveats) {
  std::vector<table::Row> rows;
  for (const table::Caveat& caveat : caveats) {
    const std::string severity = caveat.severity == table::Severity::kWarning ? "warning" : "note";
    rows.push_back({{std::string(caveat.id), severity, caveat.text}});
  }
  table::Table table{.key = "caveats", .columns = {{"id"}, {"severity"}, {"text"}}};
  table.set_rows(std::move(rows));
  return table;
}

void write_appendix(std::ostream& out, const table::Appendix& appendix) {
  if (!appendix.table) {
    out << member_start(appendix.key) << "null";
  } else {
    write_table_members(out << member_start(appendix.key) << '{', *appendix.table);
    out << '}';
  }
}

}  // namespace

void write_json(std::ostream& out, const table::Document& document, TerminalWidth /*width*/) {
  std::string head = "{";
  JsonMembers members(head);
  members.add("schema", kSchema);
  members.add(document.fields);
  members.end_group();
  out << head;
  if (document.caveats) {
    write_table_members(out << ",\n ", caveat_table(*document.caveats));
  }
  for (const table::Appendix& appendix : document.appendices) {
    write_appendix(out << ",\n ", appendix);
  }
  if (document.tables_key.empty()) {
    for (const table::Table& table : document.tables) {
      write_table_members(out << ",\n ", table);
    }
  } else {
    out << (document.appendices.empty() ? "," : ",\n ") << member_start(document.tables_key) << '[';
    const char* separator = "\n {";
    for (const table::Table& table : document.tables) {
      write_table_members(out << std::exchange(separator, ",\n {"), table);
      out << '}';
    }
    out << ']';
  }
  out << "}\n";
}

LineSyntax json_lines() {
  return {.start = "{",
          .end = "}\n",
          .append_field = [](std::string& out, const table::Column& column,
                             const table::Cell& cell) { JsonMembers(out).add(column.key, cell); }};
}

}  // namespace memprof::render
