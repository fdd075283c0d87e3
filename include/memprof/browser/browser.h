#pragma once

#include <string>
#include <vector>

#include "memprof/browser/source.h"
#include "memprof/query/filter.h"

// The terminal browser. It shows the documents of the other views, and has no numbers of its own.
namespace memprof::browser {

struct Options {
  query::Filter filter;  // of every screen
  query::SortKeys keys;  // of the first screen; with none, that is the summary
  bool merge_hybrid = false;
  std::vector<std::string> source_dirs;
};

// Throws the Error that browse() would, if standard output is no terminal that it can drive.
void check_terminal();

// Returns when the user quits or the terminal goes away. The terminal is then as it was, and also
// if this throws or a signal ends the process.
void browse(Source& source, const Options& options);

}  // namespace memprof::browser
