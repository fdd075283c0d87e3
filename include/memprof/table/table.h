#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// What a command has to say, as typed values with no formatting. Renderers see nothing else.
namespace memprof::table {

// An address or a config word.
struct Hex {
  std::uint64_t value = 0;
};

// A part of a whole, from 0 to 1.
struct Share {
  double value = 0;
};

// A value that is not known, with something true that still tells its row from the others:
// the start of a function that has no name, say.
struct Unnamed {
  std::string hint;
};

using Unknown = std::monostate;
// Ascending ids, such as CPUs.
using IdList = std::vector<std::uint32_t>;

using Cell =
    std::variant<Unknown, std::string, std::uint64_t, double, bool, Hex, Share, Unnamed, IdList>;

// How text output fits a column to the terminal.
enum class Fit : std::uint8_t {
  kWhole,     // never shortened
  kNumber,    // never shortened, and aligned to the right
  kSymbol,    // loses template and function arguments first, then its middle
  kName,      // loses its middle
  kCode,      // loses its end, and a row's phrases stand under it
  kProse,     // wraps
  kOptional,  // a number that is left out when names need the room
};

enum class Audience : std::uint8_t { kAll, kPeople, kPrograms };

struct Column {
  // Its name in JSON and CSV, which leave it out if this is empty. Neighbours that share the part
  // before a dot form one JSON object: "levels.l1", "levels.l2".
  std::string key;
  std::string title;  // its heading in text, which leaves it out if this is empty
  Fit fit = Fit::kWhole;
  std::string unknown_text = "-";
  int decimals = 2;          // of a double or a Share, in text
  bool is_duration = false;  // its counts are nanoseconds, which text shows in a fitting unit
  int priority = 0;          // of the optional columns, the lowest goes first, and then the last
  bool ends_csv = false;     // it comes after a row's marks, so that no older column moves
  // The cells of the key columns name a row: they say what it is about, and tell it from the
  // others.
  bool is_key = false;
  Audience audience = Audience::kAll;
};

// "280 ms", "1.25 s".
std::string duration_text(std::uint64_t nanoseconds);

struct Row {
  std::vector<Cell> cells;    // one for each column
  std::vector<Row> children;  // with the table's child_columns
  bool thin = false;          // rests on too few samples to trust
  // If not zero, this row is the sum of that many rows which are not shown.
  std::uint64_t remainder_of = 0;
};

// A named value of a document or table. Dots nest as they do for a Column: "counts.lost".
struct Field {
  std::string key;
  Cell value;
};

// Sentences or a name, under a label of one word.
struct Remark {
  std::string label;
  std::string text;
  Fit fit = Fit::kProse;
};

struct Table {
  std::string key = "rows";          // the name of the list of rows in JSON
  std::string title;                 // the line above it in text
  std::string section;               // a line above that, which heads the next tables too
  std::string footer;                // a line below it in text
  std::vector<Remark> remarks;       // for people, above the rows
  std::vector<std::string> listing;  // lines of code after those, which are never wrapped
  std::vector<Field> fields;
  std::vector<Column> columns;
  std::string child_key;
  std::vector<Column> child_columns;
  bool marks_rows = false;  // JSON and CSV show each row's `thin` and `remainder_of`
  // In text, each child is a phrase of the cells that it has, and is not aligned with the others.
  bool has_phrases = false;

  // Rows are made as they are rendered, since a report may have millions.
  std::size_t row_count = 0;
  std::function<Row(std::size_t)> row_at;
  // Rows that only guide the eye, each by the index of the row that it stands before.
  std::map<std::size_t, Row> dividers;

  void set_rows(std::vector<Row> rows);
  // Makes every row now, with the dividers among them as people see them.
  void own_rows();
};

// A column whose cells are kept as integers until they are written, for millions of rows.
struct CodedColumn {
  Column column;
  std::function<Cell(std::uint64_t code)> cell_of;
  bool repeats = false;  // it has few codes, so a writer may keep the text of each
};

// What a reader must know before believing a result.
enum class Severity : std::uint8_t {
  kWarning,  // it changes the answer, so even the default screen has it
  kNote,
};

struct Caveat {
  std::string_view id;  // for programs; the manual lists them
  Severity severity = Severity::kNote;
  std::string text;  // whole sentences
};

using Caveats = std::vector<Caveat>;

// A table that only JSON has.
struct Appendix {
  std::string key;             // of the object that holds its fields and rows
  std::optional<Table> table;  // with none, the object is null
};

struct Document {
  std::vector<Field> fields;        // for JSON
  std::vector<std::string> header;  // sentences that open the text form
  // If set, JSON holds a list of this name with an object for each table. Otherwise each table's
  // fields and rows stand beside the document's own.
  std::string tables_key;
  std::vector<Table> tables;
  std::vector<std::string> notes;  // how to read the tables; they close the text form
  std::vector<Appendix> appendices;
  std::optional<Caveats> caveats;  // for JSON: the header has the words of those that people see
  // If set, the text is a summary for one screen. It keeps to this width where none is known, and
  // no word of its sentences runs over.
  std::optional<std::size_t> screen_width;
};

// A view makes one complete table, with the columns for people beside those for programs.
// Presenting is the step between it and a renderer. It keeps one audience's columns. For people it
// also adds the dividers, and moves the row's key to the end, where a long name disturbs nothing.
Column key_column(Column column);
Column only_for(Audience audience, Column column);

Table present(Table table, Audience audience);
Document present(Document document, Audience audience);

}  // namespace memprof::table
