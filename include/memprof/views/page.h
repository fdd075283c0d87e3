#pragma once

#include <string>
#include <vector>

#include "memprof/table/page.h"
#include "memprof/views/report.h"
#include "memprof/views/view.h"

namespace memprof::views {

struct PageOptions {
  bool with_source = true;  // the text of the hot functions' sampled lines
  std::vector<std::string> source_dirs;
};

// The verdict and advice, the tables and heat map of the wait, the hot functions' source, a flame
// graph, the layouts of the costliest types, the contended lines, and each event's latencies. With
// no wait, the events' own tables come first instead. The report's keys give one more table. Rows
// are limited whatever it says.
table::Page make_page(Query& query, ReportOptions report, PageOptions options = {});

}  // namespace memprof::views
