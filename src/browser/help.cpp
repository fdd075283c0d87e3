#include "help.h"

#include <fmt/format.h>

#include "memprof/base/text.h"

namespace memprof::browser {

table::Document help_document(bool is_live) {
  std::vector<table::Row> rows;
  const auto add = [&](const char* keys, const char* meaning) {
    rows.push_back({{std::string(keys), std::string(meaning)}});
  };
  add("Enter, Right", "Go in: object, field, function, line, or the other way round");
  add("Esc, Left", "Go back, or cancel a query");
  add("1 to 7", "Open a screen of the top line, with only the typed filters");
  add("Up, Down", "Move; also PgUp, PgDn, Space, Home and End");
  add("<, >", "Scroll sideways, to read what is cut");
  add("H, Tab", "Go to the hottest row, and to the next hottest");
  add("a", "Annotate: the source of this row");
  add("c, +, e", "The callers of this row");
  add("o, l", "The objects of this row, and the layout of its struct");
  add("t, d", "The threads or binaries of this row; on one, keep only that");
  add("i", "This row's names in full");
  add("s", "Sort by other keys; in source, switch to instructions");
  add("E, C", "In source, expand and collapse the cold lines");
  add("w", "Filter: keep only KEY=VALUE, as --where does");
  add("/, n", "Search, and find the next");
  if (is_live) {
    add("f", "Freeze the window, and let it run again");
    add("S", "Save the window as a recording");
  }
  add("h, ?, F1", "This help");
  add("q, Ctrl-C", is_live ? "Quit, and interrupt the command if top started one" : "Quit");
  table::Table table{.columns = {{"keys", "Key"}, {"meaning", "Meaning", table::Fit::kProse}}};
  table.set_rows(std::move(rows));
  return {.tables = {std::move(table)}};
}

std::string_view key_hints(const Scene& scene, bool is_live) {
  switch (scene.kind) {
    case Scene::Kind::kSource:
      return "Enter data  Esc back  s instructions  Tab next hot  ? help  q quit";
    case Scene::Kind::kSummary:
    case Scene::Kind::kTable:
    case Scene::Kind::kCallers:
      return is_live ? "Enter go in  Esc back  f freeze  S save  s sort  ? help  q quit"
                     : "Enter go in  Esc back  s sort  w filter  / search  ? help  q quit";
    default:
      return "Esc back  > sideways  / search  ? help  q quit";
  }
}

table::Document whole_names_document(const Scene& scene, const RowFacts& row) {
  table::Document document;
  for (const std::string_view text : split(row.whole_text, '\n')) {
    document.header.emplace_back(text);
  }
  for (const Choice& choice : scene.with(row.choices).choices) {
    document.notes.push_back(fmt::format("{}={}", choice.key->name, choice.value));
  }
  if (!document.notes.empty()) {
    document.notes.insert(document.notes.begin(), "These values of --where select its samples:");
  }
  return document;
}

}  // namespace memprof::browser
