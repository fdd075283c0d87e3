#pragma once

#include <string>

#include "memprof/report/report.h"
#include "memprof/table/page.h"

namespace memprof::report {

// The overview with its figures, in a section for each event, and then the layouts of the hottest
// types. The options' keys give each event one more table. Rows are limited whatever the options
// say. The page refers to `analysis`, which must outlive it. Throws Error.
table::Page make_page(Analysis& analysis, ReportOptions options);

// Adds a document for people as a section, without the sentences that the page opens with.
void add_section(table::Page& page, std::string name, table::Document document);

}  // namespace memprof::report
