#pragma once

#include "memprof/table/page.h"
#include "memprof/views/report.h"
#include "memprof/views/view.h"

namespace memprof::views {

// The verdict, the tables and heat map of the wait, the layouts of the costliest types, the
// contended lines, and each event's latencies. With no wait, the events' own tables come first
// instead. The options' keys give one more table. Rows are limited whatever the options say.
table::Page make_page(Query& query, ReportOptions options);

}  // namespace memprof::views
