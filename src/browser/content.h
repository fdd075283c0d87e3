#pragma once

#include <vector>

#include "memprof/browser/browser.h"
#include "memprof/table/table.h"
#include "scene.h"

namespace memprof::browser {

struct RowFacts {
  Choices choices;         // that select its samples; none if it stands for no one thing
  std::string whole_text;  // of its cells, which the screen may shorten
  double heat = 0;         // its part of the cost of all the screen's rows
};

// What a screen shows. It refers to no Analysis, so it may outlive one.
struct Content {
  table::Document document;                 // presented to people
  std::vector<std::vector<RowFacts>> rows;  // by table and row
  // A table's title and remarks stay in view with its heading: source may be of a changed file.
  bool pins_titles = false;
};

// Of a document with nothing to choose.
Content plain_content(table::Document document);

// Runs the scene's view. Throws Error.
Content make_content(query::Analysis& analysis, const Scene& scene, const Options& options,
                     bool is_live);

}  // namespace memprof::browser
